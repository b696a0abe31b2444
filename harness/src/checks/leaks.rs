//! After an unmount, every count must be back exactly where it was.

use std::collections::BTreeMap;

use control::census::{Census, Holding, Usage};
use control::evidence::{Origin, Violation};

use super::counted;

/// Each malloc type and zone that differs between two censuses, by how much.
pub fn memory_change(before: &Census, after: &Census) -> BTreeMap<String, Usage> {
    let change = |(name, now): (&String, &Usage)| {
        let then = before.memory.get(name).copied().unwrap_or_default();
        (
            name.clone(),
            Usage {
                count: now.count - then.count,
                bytes: now.bytes - then.bytes,
            },
        )
    };
    after
        .memory
        .iter()
        .map(change)
        .filter(|(_, change)| *change != Usage::default())
        .collect()
}

pub fn resource_change<'a>(before: &'a Census, after: &'a Census) -> BTreeMap<&'a str, i64> {
    let count = |census: &Census, kind: &str| census.resources.get(kind).copied().unwrap_or(0);
    let kinds = before.resources.keys().chain(after.resources.keys());
    let changes = kinds.map(|kind| (kind.as_str(), count(after, kind) - count(before, kind)));
    changes.filter(|(_, change)| *change != 0).collect()
}

pub fn is_clean(before: &Census, after: &Census) -> bool {
    memory_change(before, after).is_empty() && resource_change(before, after).is_empty()
}

/// One violation for each line of the driver that leaked, with notes on what is lost with it.
///
/// `site` gives the driver's line in an origin, if it has one.
pub fn explain<Site: PartialEq>(
    before: &Census,
    after: &Census,
    mut held: Vec<Holding>,
    site: impl Fn(&Origin) -> Option<Site>,
) -> Vec<(Violation, Vec<String>)> {
    // An object explains the memory and the mappings that it is made of.
    held.sort_by_key(|holding| {
        let is_part = matches!(
            holding.kind.as_str(),
            "malloc" | "zone" | "iommu-mapping" | "thread"
        );
        (is_part, holding.holder.is_none())
    });
    let (own, framework): (Vec<_>, Vec<_>) = held
        .iter()
        .partition(|holding| site(&holding.origin).is_some());

    let mut groups: Vec<(Option<Site>, Vec<Holding>)> = Vec::new();
    for holding in own.into_iter().chain(framework) {
        let site = site(&holding.origin);
        // What the framework made is held by something that the driver leaked, if it leaked anything.
        match groups
            .iter_mut()
            .find(|(known, _)| site.is_none() || *known == site)
        {
            Some((_, group)) => add_up(group, holding),
            None => groups.push((site, vec![holding.clone()])),
        }
    }
    let tell = |(site, group): (Option<Site>, Vec<Holding>)| {
        let lost = group[1..]
            .iter()
            .map(|holding| format!("lost with it: {}", describe(holding)));
        let hint = (site.is_none() && group[0].name == "ifnet")
            .then(|| "a Port, or a clone of one, that is never dropped keeps its ifnet".to_owned());
        let mut leak = violation(&group[0]);
        if hint.is_some() {
            // The line that made the ifnet is not the one that kept it.
            leak.places.clear();
        }
        (leak, lost.chain(hint).collect())
    };
    let mut leaks: Vec<_> = groups.into_iter().map(tell).collect();

    let resources = resource_change(before, after).into_iter();
    for (kind, change) in
        resources.filter(|(kind, _)| !held.iter().any(|holding| holding.kind == *kind))
    {
        let than = if change > 0 { "more" } else { "fewer" };
        let message = format!(
            "the stack has {} {than} after the unmount than before the mount",
            counted(change.abs(), kind)
        );
        leaks.push((Violation::new(format!("leak/{kind}"), message), Vec::new()));
    }
    let memory = memory_change(before, after).into_iter();
    for (name, change) in
        memory.filter(|(name, _)| !held.iter().any(|holding| holding.name == *name))
    {
        let message = format!(
            "{name} is off by {:+} allocations and {:+} bytes after the unmount",
            change.count, change.bytes
        );
        leaks.push((Violation::new("leak/malloc", message), Vec::new()));
    }
    leaks
}

/// One line can be many calls, as in a loop that was unrolled.
fn add_up(group: &mut Vec<Holding>, more: &Holding) {
    let is_like = |known: &&mut Holding| {
        (&known.kind, &known.name, known.armed.is_some())
            == (&more.kind, &more.name, more.armed.is_some())
    };
    match group.iter_mut().find(is_like) {
        Some(known) => {
            known.count += more.count;
            known.bytes += more.bytes;
        }
        None => group.push(more.clone()),
    }
}

fn violation(holding: &Holding) -> Violation {
    let verb = if holding.count == 1 { "is" } else { "are" };
    let state = match holding.armed {
        Some(_) => "still armed",
        None => "left behind",
    };
    let message = format!("{} {verb} {state} after the unmount", describe(holding));
    let mut violation = Violation::new(format!("leak/{}", holding.kind), message);
    if let Some(armed) = &holding.armed {
        violation = violation.at("armed here", armed.clone());
    }
    if let Some(holder) = &holding.holder {
        violation = violation.at("last taken over here", holder.clone());
    }
    let made = if holding.bytes > 0 {
        "allocated here"
    } else {
        "made here"
    };
    violation.at(made, holding.origin.clone())
}

pub fn describe(holding: &Holding) -> String {
    let Holding {
        kind,
        name,
        count,
        bytes,
        ..
    } = holding;
    let noun = match kind.as_str() {
        "malloc" => {
            return format!(
                "{} of type {name} ({bytes} bytes)",
                counted(count, "allocation")
            );
        }
        "zone" => return format!("{} of zone {name} ({bytes} bytes)", counted(count, "item")),
        "dma-map" => "DMA map",
        "dma-tag" => "DMA tag",
        "dma-ring" => "DMA ring",
        "iommu-mapping" => "IOMMU mapping",
        "bar" => "BAR mapping",
        "lro" => "LRO block",
        other => other,
    };
    let named = if name.is_empty() {
        String::new()
    } else {
        format!(" ({name})")
    };
    counted(count, noun) + &named
}

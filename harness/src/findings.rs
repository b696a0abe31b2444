//! Violations become findings: each with the driver's source line, and each cause told once.

use std::rc::Rc;

use control::evidence::{Origin, STACK_IMAGE, Violation};

use crate::allow::{self, Allowance};
use crate::report::{Allowed, Finding, Place};
use crate::symbols::{Site, Symbols, is_driver_source};

/// How many callers of a finding's site are shown.
const CALLERS: usize = 2;

/// More distinct findings than this in one result say nothing more.
const MAX_FINDINGS: usize = 50;

/// The findings of one result.
pub struct Findings {
    pub symbols: Rc<Symbols>,
    reproduce: String,
    pub list: Vec<Finding>,
    pub warnings: Vec<Finding>,
    pub allowed: Vec<Allowed>,
    pub allowances: Vec<Allowance>,
    seen: u64,
}

impl Findings {
    pub fn new(symbols: Rc<Symbols>, reproduce: String) -> Self {
        Self {
            symbols,
            reproduce,
            list: Vec::new(),
            warnings: Vec::new(),
            allowed: Vec::new(),
            allowances: Vec::new(),
            seen: 0,
        }
    }

    /// How many violations were added, with repeats and allowed ones, but no warnings.
    pub fn seen(&self) -> u64 {
        self.seen
    }

    /// The driver's lines in an origin, innermost first.
    pub fn sites(&self, origin: &Origin) -> Vec<Site> {
        match origin {
            Origin::Calls(offsets) => self.symbols.driver_sites(offsets),
            Origin::Line { .. } => Vec::new(),
        }
    }

    /// Adds a finding, unless one has its check and site already. Returns whether it was new.
    pub fn add(&mut self, violation: Violation, cycle: Option<u32>, notes: Vec<String>) -> bool {
        self.seen += u64::from(!violation.is_warning);
        let places = self.places(&violation);
        let reason = allow::find(&self.allowances, &violation).map(|it| it.reason.clone());
        let finding = Finding {
            check: violation.check,
            message: violation.message,
            site: places.first().map(|place| place.site.clone()),
            places,
            notes: [violation.notes, notes].concat(),
            cycle,
            count: 1,
            reproduce: self.reproduce.clone(),
            replay: None,
        };
        match reason {
            Some(reason) => add_or_count(&mut self.allowed, Allowed { finding, reason }),
            None if violation.is_warning => add_or_count(&mut self.warnings, finding),
            None => add_or_count(&mut self.list, finding),
        }
    }

    fn places(&self, violation: &Violation) -> Vec<Place> {
        let called: Vec<Site> = violation
            .places
            .iter()
            .flat_map(|(_, origin)| self.sites(origin))
            .collect();
        let mut found: Vec<(&str, Site)> = Vec::new();
        let mut add = |label, site: Site| {
            let known = found.iter().any(|(_, known)| *known == site);
            found.extend((!known).then_some((label, site)));
            found.len()
        };
        for (label, origin) in &violation.places {
            let mut sites = match origin {
                // The compiler's name for a file is relative to a folder that only the line tables know.
                Origin::Line { file, line } if is_driver_source(file) => {
                    let known = called
                        .iter()
                        .find(|known| known.file.ends_with(file))
                        .cloned();
                    let site = known.unwrap_or(Site {
                        file: file.into(),
                        line: 0,
                        image: STACK_IMAGE,
                    });
                    vec![Site {
                        line: *line,
                        ..site
                    }]
                }
                _ => self.sites(origin),
            }
            .into_iter();
            let Some(innermost) = sites.next() else {
                continue;
            };

            if add(label, innermost) == 1 {
                for caller in sites.take(CALLERS) {
                    add("called from here", caller);
                }
            }
        }
        let place = |(label, site): (&str, Site)| Place {
            site: self.symbols.show(&site),
            label: label.into(),
        };
        found.into_iter().map(place).collect()
    }
}

/// Adds a finding to a list, or to the count of the one there with its check and site. Returns
/// whether it was new.
pub fn add_or_count<T: AsMut<Finding>>(list: &mut Vec<T>, mut new: T) -> bool {
    let finding = new.as_mut();
    let mut known = list.iter_mut().map(T::as_mut);
    if let Some(known) = known.find(|known| known.is_same_as(finding)) {
        known.count += finding.count;
        return false;
    }
    list.extend((list.len() < MAX_FINDINGS).then_some(new));
    true
}

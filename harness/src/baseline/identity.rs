//! What tells one finding from another, when lines have moved and the checkout lies elsewhere.

use serde::{Deserialize, Serialize};

use crate::report::excerpt::split_site;
use crate::report::{Finding, TestResult};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub check: String,
    /// From the crate's `src` on. The line only tells findings of one run apart.
    pub site: Option<String>,
    pub function: Option<String>,
    /// The line's text, if the source could be read.
    pub code: Option<String>,
    pub message: String,
}

impl Identity {
    pub fn of(finding: &Finding, result: &TestResult) -> Self {
        let site = finding.site.as_deref();
        let excerpt = site.and_then(|site| result.excerpts.get(site));
        let line = site
            .and_then(split_site)
            .and_then(|(_, it)| excerpt?.line(it));
        let words = |line: &String| {
            let code = line.split("//").next().unwrap_or_default();
            Vec::from_iter(code.split_whitespace()).join(" ")
        };
        Self {
            check: finding.check.clone(),
            site: site.map(within_crate),
            function: excerpt.and_then(|it| it.function.clone()),
            code: line.map(words),
            message: finding.message.clone(),
        }
    }

    fn file(&self) -> Option<&str> {
        split_site(self.site.as_ref()?).map(|(file, _)| file)
    }

    /// In how much two agree, if that is enough for them to be the same.
    fn likeness(&self, other: &Self) -> Option<usize> {
        let agreed @ [file, function, code, message, _] = [
            self.file() == other.file(),
            self.function == other.function,
            self.code == other.code,
            self.message == other.message,
            self.site == other.site,
        ];
        let is_same = match self.code.is_some() && other.code.is_some() {
            true => function && code || file && message && (function || code),
            false => file,
        };
        // The earlier count for more.
        let weight = agreed.iter().fold(0, |sum, &it| 2 * sum + usize::from(it));
        (self.check == other.check && is_same).then_some(weight)
    }
}

fn within_crate(site: &str) -> String {
    let parts = Vec::from_iter(site.split('/'));
    let first = parts.iter().rposition(|part| *part == "src");
    parts[first.unwrap_or(parts.len() - 1)..].join("/")
}

/// For each of `new`, the one of `old` that it is. Each of those stands for one at most, so a
/// second line like a known one is new.
pub fn pair_up(new: &[Identity], old: &[&Identity]) -> Vec<Option<usize>> {
    let mut candidates = Vec::new();
    for (index, new) in new.iter().enumerate() {
        let each = old.iter().enumerate();
        candidates.extend(each.filter_map(|(at, old)| Some((old.likeness(new)?, index, at))));
    }
    candidates.sort_by_key(|&(likeness, ..)| std::cmp::Reverse(likeness));
    let mut pairs = vec![None; new.len()];
    for (_, index, at) in candidates {
        if pairs[index].is_none() && !pairs.contains(&Some(at)) {
            pairs[index] = Some(at);
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// From `site|function|code|message`.
    fn leak(fields: &str) -> Identity {
        let [site, function, code, message] = Vec::from_iter(fields.split('|'))[..] else {
            panic!("{fields}");
        };
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        Identity {
            check: "leak/malloc".into(),
            site: given(site).as_deref().map(within_crate),
            function: given(function),
            code: given(code),
            message: message.into(),
        }
    }

    const OLD: &str = "nic/src/rx.rs:10|attach|forget(a);|8 bytes";

    #[rstest]
    #[case::lines_moved("nic/src/rx.rs:99|attach|forget(a);|9 bytes", true)]
    #[case::another_checkout("/src/ci/x/src/rx.rs:10|attach|forget(b);|8 bytes", true)]
    #[case::function_moved("src/lib.rs:3|attach|forget(a);|8 bytes", true)]
    #[case::function_renamed("src/rx.rs:10|set_up|forget(a);|8 bytes", true)]
    #[case::no_source("src/rx.rs:12|||9 bytes", true)]
    #[case::another_line_in_its_place("src/rx.rs:10|attach|forget(b);|9 bytes", false)]
    #[case::the_same_words_elsewhere("src/rx.rs:10|stop|forget(a);|9 bytes", false)]
    #[case::another_file_without_source("src/tx.rs:10|||8 bytes", false)]
    #[case::no_site("|||8 bytes", false)]
    fn a_finding_is_known_by_its_source(#[case] new: &str, #[case] is_known: bool) {
        assert_eq!(pair_up(&[leak(new)], &[&leak(OLD)])[0].is_some(), is_known);
    }

    #[test]
    fn a_copy_of_a_known_line_is_new_even_where_that_line_was() {
        let copy = leak("src/rx.rs:10|attach|forget(a);|64 bytes");
        let moved = leak("src/rx.rs:14|attach|forget(a);|8 bytes");
        assert_eq!(pair_up(&[copy, moved], &[&leak(OLD)]), [None, Some(0)]);
    }
}

//! `junit.xml`: a suite for each driver, build and target, and a case for each scenario.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::diagnostics::render_result;
use super::summary::grouped;
use super::text::{cause, subject, unstyled, visible};
use super::verdict::Verdict;
use super::{Outcome, Report, TestResult};
use crate::error::{Result, cannot};

pub fn render(report: &Report, verdict: &Verdict) -> Result<String> {
    let mut junit = quick_junit::Report::new("nicbench");
    junit.timestamp = jiff::Timestamp::now().to_string().parse().ok();
    junit.set_time(time(&report.results));
    for (name, results) in grouped(report.results.iter().map(|it| (subject(it), it))) {
        let mut suite = TestSuite::new(visible(&name));
        suite.set_time(time(results.iter().copied()));
        suite.add_property(("seed".to_owned(), report.seed.to_string()));
        suite.add_test_cases(results.into_iter().flat_map(cases));
        junit.add_test_suite(suite);
    }
    // A run that is no pass must not show as all green.
    if !verdict.shortfalls.is_empty() {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(visible(&verdict.shortfalls.join("; ")));
        let (mut suite, mut case) = (TestSuite::new("nicbench"), TestCase::new("run", status));
        case.set_classname("nicbench");
        suite.add_test_case(case);
        junit.add_test_suite(suite);
    }
    junit.to_string().map_err(cannot("encode junit.xml"))
}

fn time<'r>(results: impl IntoIterator<Item = &'r TestResult>) -> Duration {
    let seconds = results.into_iter().map(|it| it.seconds).sum();
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

/// The scenario, and each case of it that was skipped.
fn cases(result: &TestResult) -> Vec<TestCase> {
    let case = |name: &str, status| {
        let mut case = TestCase::new(visible(name), status);
        let class = format!("{}.{}.{}", result.driver, result.build, result.target);
        case.set_classname(visible(&class));
        case
    };
    let mut status = match result.outcome {
        Outcome::Pass => TestCaseStatus::success(),
        Outcome::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Outcome::Skip => TestCaseStatus::skipped(),
        Outcome::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let mut told = unstyled(&render_result(result));
    if let Some(first) = result.findings.first() {
        status.set_type(visible(&first.check));
        status.set_message(visible(&format!("{}: {}", cause(first), first.message)));
        status.set_description(std::mem::take(&mut told));
    } else if let Some(reason) = &result.reason {
        status.set_message(visible(reason));
    }
    let mut whole = case(&result.scenario, status);
    whole.set_time(time([result]));
    for figure in super::perf::figures(result) {
        whole.add_property((figure.case.to_string(), figure.reading.to_string()));
    }
    if !told.is_empty() {
        whole.set_system_out(told);
    }
    let parts = result.measured.skipped_cases.iter().map(|it| {
        let mut status = TestCaseStatus::skipped();
        status.set_message(visible(&it.reason));
        case(&format!("{}:{}", result.scenario, it.case), status)
    });
    [whole].into_iter().chain(parts).collect()
}

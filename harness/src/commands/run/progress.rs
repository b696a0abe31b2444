//! Progress on standard error: lines for what is worth telling at once and, on a terminal, bars.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::report::{Outcome, TestResult, text};

/// A soak tells of its rounds at most this often.
const ROUND_LINES: Duration = Duration::from_secs(60);

pub struct Progress {
    bars: MultiProgress,
    total: ProgressBar,
    said: Mutex<BTreeSet<String>>,
    last_round_line: Mutex<Option<Instant>>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

impl Default for Progress {
    fn default() -> Self {
        let bars = MultiProgress::new();
        Self {
            total: bars.add(ProgressBar::new(0).with_style(style("{bar:30} {pos}/{len}  {msg}"))),
            bars,
            said: Mutex::default(),
            last_round_line: Mutex::default(),
        }
    }
}

impl Progress {
    pub fn say(&self, line: &str) {
        // A closed pipe must not cost the verdict.
        let _ = self.bars.suspend(|| writeln!(anstream::stderr(), "{line}"));
    }

    pub fn say_once(&self, line: &str) {
        self.say_once_about(line, line);
    }

    pub fn say_once_about(&self, topic: &str, line: &str) {
        if self.is_first(topic) {
            self.say(line);
        }
    }

    fn is_first(&self, text: &str) -> bool {
        self.said
            .lock()
            .expect("no holder panics")
            .insert(text.into())
    }

    pub fn start_round(&self, round: u64, turns: usize) {
        self.total.set_length(turns as u64);
        self.total.set_position(0);
        if round > 1 {
            self.total.set_message(format!("round {round}"));
        }
    }

    pub fn end_round(&self, line: impl FnOnce() -> String) {
        let mut last = self.last_round_line.lock().expect("no holder panics");
        if last.is_none_or(|last| last.elapsed() >= ROUND_LINES) {
            *last = Some(Instant::now());
            self.say(&line());
        }
    }

    /// A model's passes come too fast to read, and one fault ends many jobs alike.
    pub fn count(&self, result: &TestResult, is_news: bool) {
        self.total.inc(1);
        let is_worth_a_line = is_news
            && match result.outcome {
                Outcome::Pass => !result.target.starts_with("model:"),
                Outcome::Fail => {
                    result
                        .findings
                        .iter()
                        .filter(|it| self.is_first(&text::cause(it)))
                        .count()
                        > 0
                }
                Outcome::Skip => false,
                Outcome::Error => result.reason.as_ref().is_none_or(|why| self.is_first(why)),
            };
        if is_worth_a_line {
            self.say(&text::progress_line(result));
        }
    }

    /// A line for a running job, which vanishes when it is dropped.
    pub fn bar(&self, name: &str) -> ProgressBar {
        let bar = ProgressBar::no_length().with_style(style("{msg}  {prefix}"));
        let bar = self.bars.add(bar.with_message(name.to_owned()));
        bar.tick();
        bar
    }

    pub fn clear(&self) {
        self.total.finish_and_clear();
    }
}

//! The rates and latencies of `nicbench perf`.

use maud::{Markup, html};

use crate::report::{Report, perf};

/// Gives nothing for a report with no figures.
pub fn render(report: &Report) -> Option<Markup> {
    let tables = perf::tables(report);
    (!tables.is_empty()).then(|| html! {
        @for why in perf::cautions(report) { p .caution { (why) } }
        @for table in &tables {
            details .card open {
                summary { b { (table.subject) } }
                div .scroll { table .figures {
                    thead { tr { @for title in table.head { th { (title) } } } }
                    tbody { @for row in &table.rows { tr { @for cell in row { td { (cell) } } } } }
                } }
            }
        }
    })
}

//! A summary of failures as one HTML page.

use maud::{Markup, html};
use retrial_core::text::printable;

use super::{HEADINGS, PodRecord, Summary, summary};
use crate::report::html_document;

/// `remark` says what the figures rest on.
pub(crate) fn page(title: &str, remark: &str, summary: &Summary, pods: &[PodRecord]) -> Markup {
    let body = html! {
        p.result { (summary.totals()) }
        p.quiet { (remark) }
        @if summary.failures() > 0 {
            h2 { "Time lost" }
            (table(&summary::HEADINGS, summary.groups().iter().map(|group| group.cells())))
        }
        @if !pods.is_empty() {
            h2 { "Failures" }
            (table(&HEADINGS, pods.iter().map(PodRecord::cells)))
        }
    };
    html_document(title, &body)
}

fn table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Markup {
    html! {
        table {
            tr { @for heading in headings { th { (heading) } } }
            @for row in rows { tr { @for cell in row { td { (printable(&cell)) } } } }
        }
    }
}

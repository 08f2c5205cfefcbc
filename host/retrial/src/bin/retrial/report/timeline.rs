//! Draws launches and periods of Backoff against time.

use std::{cmp::Reverse, collections::BinaryHeap, time::Duration};

use jiff::Timestamp;
use maud::{Markup, html};
use retrial_core::{
    text::{printable, shortened},
    units::duration,
};
use retrial_engine::record::{Period, Record};

use super::row::{Row, rows};

const WIDTH: f64 = 1100.0;
const AXIS_HEIGHT: f64 = 22.0;
/// Up to this many tasks each get a lane with their name. More share lanes.
const MOST_NAMED_LANES: usize = 60;

/// A launch, with its number among the report's rows.
struct Bar<'a> {
    number: usize,
    row: Row<'a>,
    life: Period,
    lane: usize,
}

/// Where a moment is drawn.
struct Scale {
    span: Period,
    left: f64,
}

pub(super) fn of(record: &Record) -> Markup {
    let bar = |(number, row): (usize, _)| Some(Bar { number, row, life: Row::life(row)?, lane: 0 });
    let mut bars: Vec<_> = rows(record).enumerate().filter_map(bar).collect();
    let names = lanes_by_task(&mut bars);
    let (names, lanes) = match names.len() {
        count @ ..=MOST_NAMED_LANES => (names, count),
        _ => (Vec::new(), pack(&mut bars)),
    };
    // Failures are drawn last, so that one among thousands still shows.
    bars.sort_by_key(|bar| bar.row.failure().is_some());
    let lane_height = if names.is_empty() { (480.0 / lanes.max(1) as f64).min(20.0) } else { 20.0 };
    let height = AXIS_HEIGHT + lane_height * lanes.max(1) as f64;
    let longest_name = names.iter().map(|name| console::measure_text_width(name)).max().unwrap_or(0);
    let scale = Scale { span: record.span, left: 12.0 + 7.0 * longest_name as f64 };
    let top = |lane: usize| AXIS_HEIGHT + lane_height * lane as f64;
    html! {
        svg viewBox={ "0 0 " (WIDTH) " " (height.ceil()) } role="img" aria-label="Launches and periods of Backoff against time" {
            @for period in &record.backoffs {
                rect.backoff x=(tenths(scale.x(period.from))) y=(AXIS_HEIGHT - 4.0) width=(tenths(scale.width(*period))) height=(height.ceil()) {
                    title { "Backoff for " (duration::show(period.length())) }
                }
            }
            @for tick in ticks(record.span.length()) {
                @let x = tenths(scale.x(record.span.from + tick));
                line x1=(x) x2=(x) y1=(AXIS_HEIGHT - 4.0) y2=(height.ceil()) {}
                text.tick x=(x) y="12" { (duration::show(tick)) }
            }
            @for (lane, name) in names.iter().enumerate() {
                text x="0" y=(top(lane) + 13.0) { (name) }
            }
            @for bar in &bars { (draw(bar, &scale, top(bar.lane), lane_height * 0.8)) }
        }
    }
}

fn draw(Bar { number, row, life, .. }: &Bar<'_>, scale: &Scale, top: f64, height: f64) -> Markup {
    let started = row.launch.and_then(|launch| launch.started_at).filter(|_| scale.width(*life) > 2.0);
    let run = started.map_or(*life, |from| Period { from, ..*life });
    let [task, attempt, outcome, reason, ..] = row.cells();
    let rect = |class, period: Period| {
        html! {
            rect class=[class] x=(tenths(scale.x(period.from))) y=(tenths(top)) width=(tenths(scale.width(period))) height=(tenths(height).max(0.1)) {}
        }
    };
    html! {
        a class=(colour(*row)) href={ "#row-" (number) } tabindex="-1" {
            title { (printable(&format!("{task}, attempt {attempt}: {outcome} {reason} after {}", duration::show(life.length())))) }
            @if run.from > life.from { (rect(Some("waiting"), *life)) }
            (rect(None, run))
        }
    }
}

/// The style sheet's name for the row's colour.
pub(super) fn colour(row: Row<'_>) -> &'static str {
    row.failure().map_or(row.outcome(), |failure| failure.class.name())
}

/// Gives each task a lane, and returns the lanes' names. A task's bars follow each other.
fn lanes_by_task(bars: &mut [Bar<'_>]) -> Vec<String> {
    let tasks = bars.chunk_by_mut(|a, b| a.row.task.name == b.row.task.name).enumerate();
    let named = tasks.map(|(lane, bars)| {
        bars.iter_mut().for_each(|bar| bar.lane = lane);
        shortened(&printable(&bars[0].row.task.name), 36).into_owned()
    });
    named.collect()
}

/// Puts each bar in the first lane that is free, so that the height shows how many ran at once. Returns the number of lanes.
fn pack(bars: &mut [Bar<'_>]) -> usize {
    bars.sort_by_key(|bar| bar.life.from);
    let (mut busy, mut free) = (BinaryHeap::<Reverse<(Timestamp, usize)>>::new(), BinaryHeap::new());
    for bar in bars {
        while let Some(&Reverse((_, lane))) = busy.peek().filter(|Reverse((until, _))| *until <= bar.life.from) {
            busy.pop();
            free.push(Reverse(lane));
        }
        bar.lane = free.pop().map_or(busy.len(), |Reverse(lane)| lane);
        busy.push(Reverse((bar.life.until, bar.lane)));
    }
    busy.len() + free.len()
}

/// Round times, ten at most.
fn ticks(length: Duration) -> impl Iterator<Item = Duration> {
    let below_a_second = [1, 2, 5, 10, 20, 50, 100, 200, 500].map(Duration::from_millis);
    let below_an_hour = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].map(Duration::from_secs);
    let hours = [1, 2, 3, 6, 12].into_iter().chain((0..32).map(|power| 24 << power)).map(Duration::from_hours);
    let step =
        below_a_second.into_iter().chain(below_an_hour).chain(hours).find(|&step| length / 10 < step).unwrap_or(length);
    (0..10).map(move |count| step * count).take_while(move |&tick| tick <= length)
}

impl Scale {
    fn x(&self, at: Timestamp) -> f64 {
        let share = Period { until: at, ..self.span }
            .length()
            .div_duration_f64(self.span.length().max(Duration::from_millis(1)));
        self.left + share * (WIDTH - self.left - 30.0)
    }

    /// Wide enough to be seen.
    fn width(&self, period: Period) -> f64 {
        (self.x(period.until) - self.x(period.from)).max(1.0)
    }
}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

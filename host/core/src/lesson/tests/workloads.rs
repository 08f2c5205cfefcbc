//! Six workloads under the real rule, on simulated time. The manual's table of them comes from here.

use rand_mt::Mt;

use super::*;

/// Draws as Python's `random.Random(1)` does, so that the table can be checked in a notebook.
struct Draws(Mt);

impl Draws {
    fn new() -> Self {
        Self(Mt::new_with_key([1]))
    }

    fn unit(&mut self) -> f64 {
        (f64::from(self.0.next_u32() >> 5) * 2f64.powi(26) + f64::from(self.0.next_u32() >> 6)) / 2f64.powi(53)
    }

    /// By the ratio of two uniform draws.
    fn normal(&mut self) -> f64 {
        loop {
            let (a, b) = (self.unit(), 1.0 - self.unit());
            let ratio = (8.0 / std::f64::consts::E).sqrt() * (a - 0.5) / b;
            if ratio * ratio / 4.0 <= -b.ln() {
                return ratio;
            }
        }
    }

    fn coin(&mut self) -> bool {
        std::iter::repeat_with(|| self.0.next_u32() >> 30).find(|bits| *bits < 2) == Some(1)
    }
}

/// The kills, and the memory reserved times time over the least possible. A killed launch runs half as long.
fn simulate(needs: &[f64], at_once: usize, remember: bool) -> (u32, String) {
    let (mut group, mut draws, mut waiting) = (Group::new(), Draws::new(), needs.iter().copied());
    group.policy.remember = remember;
    let size = |standing: &Standing| memory(standing) as f64 / GI as f64;
    let (mut now, mut kills, mut reserved) = (0.0, 0, 0.0);
    let mut launch = |now: f64, need: f64, standing: Standing| {
        let length = (0.8 + 0.4 * draws.unit()) * if size(&standing) < need { 0.5 } else { 1.0 };
        reserved += size(&standing) * length;
        (now + length, need, standing)
    };
    let mut running: Vec<(f64, f64, Standing)> = Vec::new();
    loop {
        for need in waiting.by_ref().take(at_once - running.len()) {
            let is_probing = running.iter().any(|(.., it)| it.remembered.as_ref().is_some_and(|it| it.is_probe()));
            running.push(launch(now, need, group.first(!is_probing)));
        }
        running.sort_by(|a, b| b.0.total_cmp(&a.0));
        let Some((end, need, standing)) = running.pop() else { break };
        now = end;
        if size(&standing) < need {
            kills += 1;
            running.push(launch(now, need, group.fail(standing, oom())));
        } else {
            group.succeed(&standing);
        }
    }
    (kills, format!("{:.2}", reserved / needs.iter().sum::<f64>()))
}

#[test]
fn the_table_of_workloads_holds() {
    let mut draws = Draws::new();
    let workloads = [
        (vec![5.0; 1000], 16),
        (vec![5.0; 365], 1),
        ((0..1000).map(|task| if task % 50 == 49 { 30.0 } else { 0.9 }).collect(), 16),
        ([vec![7.0; 100], vec![0.9; 900]].concat(), 16),
        ((0..1000).map(|_| 4.0 * (0.5 * draws.normal()).exp()).collect(), 16),
        ((0..1000).map(|_| if draws.coin() { 15.0 } else { 0.9 }).collect(), 16),
    ];
    let rows = workloads.map(|(needs, at_once)| {
        let [doubling, remembering] = [false, true].map(|remember| simulate(&needs, at_once, remember));
        format!("{} {} {} {}", doubling.0, remembering.0, doubling.1, remembering.1)
    });
    let table = [
        "3000 58 2.31 1.25",
        "1095 9 2.31 1.21",
        "100 100 1.31 1.31",
        "300 51 1.36 1.84",
        "2484 161 2.09 2.19",
        "2020 80 1.54 2.22",
    ];
    assert_eq!(rows, table);
}

use rand::RngExt;

use super::rows_of;
use crate::base::random::stream;
use crate::{Column, Log, ReadOptions};

#[test]
fn each_action_meets_the_state_so_many_rows_earlier_in_its_episode_and_agent() {
    for seed in 0..40 {
        let mut random = stream(seed, &[]);
        let rows = random.random_range(40..3000);
        let shift = random.random_range(1..4);
        let is_interleaved = random.random_bool(0.5);
        let episode = |row| {
            if is_interleaved {
                random.random_range(0..3)
            } else {
                row as u32 / 9
            }
        };
        let episodes: Vec<u32> = (0..rows).map(episode).collect();
        let agents: Vec<u32> = (0..rows)
            .map(|_| random.random_range(0..1 + seed as u32 % 2))
            .collect();
        let numbers = |offset: f64| (0..rows).map(|row| row as f64 + offset).collect::<Vec<_>>();
        let columns = [
            Column::real("x", 1, numbers(0.25)),
            Column::real("actions", 1, numbers(0.5)),
            Column::integer("episodes", 1, episodes.clone()),
            Column::integer("who", 1, agents.clone()),
        ];
        let options = ReadOptions {
            shift: Some(shift),
            by: Some("who".into()),
            ..ReadOptions::default()
        };
        let log = Log::from_columns(columns.map(Result::unwrap).into(), &options).unwrap();

        let pair = |row: usize| {
            let is_same_run =
                |&other: &usize| (episodes[other], agents[other]) == (episodes[row], agents[row]);
            let state = (0..row).rev().filter(is_same_run).nth(shift - 1)?;
            Some(vec![state as f64 + 0.25, row as f64 + 0.5])
        };
        let wanted: Vec<_> = (0..rows).filter_map(pair).collect();
        assert_eq!(rows_of(&log), wanted, "seed {seed}");
        let dropped = crate::base::words::count(rows - wanted.len(), "row");
        assert!(log.left_out.iter().any(|item| item.name == dropped));
    }
}

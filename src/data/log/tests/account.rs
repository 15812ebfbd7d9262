//! Every file, array, column and row is read once, or listed as left out.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use flate2::write::GzEncoder;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use rust_hdf5::H5File;

use super::rows_of;
use crate::base::random::stream;
use crate::{Log, ReadOptions};

const COLUMNS: [&str; 5] = ["x", "y", "action", "reward", "next_x"];
const ENDINGS: [&str; 5] = ["csv", "CSV.gz", "tsv", "parquet", "arrow"];

/// No two cells of a log are equal.
fn cell(row: usize, column: usize) -> f64 {
    (row * COLUMNS.len() + column) as f64 + 0.5
}

fn expected(rows: usize) -> Vec<Vec<f64>> {
    let row = |row| (0..3).map(|column| cell(row, column)).collect();
    (0..rows).map(row).collect()
}

fn write_table(path: &Path, rows: Range<usize>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = File::create(path).unwrap();
    let column = |(index, name): (usize, &str)| {
        let values: Float64Array = rows.clone().map(|row| Some(cell(row, index))).collect();
        (name.to_owned(), Arc::new(values) as ArrayRef)
    };
    let batch = RecordBatch::try_from_iter(COLUMNS.into_iter().enumerate().map(column)).unwrap();
    let mut text = COLUMNS.join(",") + "\n";
    for row in rows {
        let cells = (0..COLUMNS.len()).map(|column| cell(row, column).to_string());
        text += &(cells.collect::<Vec<_>>().join(",") + "\n");
    }
    match path.extension().unwrap().to_str().unwrap() {
        "parquet" => {
            let mut writer =
                parquet::arrow::ArrowWriter::try_new(file, batch.schema(), None).unwrap();
            writer.write(&batch).unwrap();
            writer.close().unwrap();
        }
        "arrow" => {
            let mut writer = arrow_ipc::writer::FileWriter::try_new(file, &batch.schema()).unwrap();
            writer.write(&batch).unwrap();
            writer.finish().unwrap();
        }
        "gz" => GzEncoder::new(file, Default::default())
            .write_all(text.as_bytes())
            .unwrap(),
        "tsv" => file.write_all(text.replace(',', "\t").as_bytes()).unwrap(),
        _ => file.write_all(text.as_bytes()).unwrap(),
    }
}

/// Puts something beside a shard that repeats its rows or holds none, and gives its name.
fn write_decoy(folder: &Path, shard: &str, rows: Range<usize>, random: &mut impl Rng) -> String {
    let (stem, _) = shard.split_once('.').unwrap();
    let target = folder.join(shard);
    let kind = random.random_range(0..if cfg!(unix) { 7 } else { 5 });
    let name = match kind {
        0 => format!("{stem}.tab"),
        1 => format!("{stem}.txt"),
        2 => format!(".{}.csv", rows.start),
        3 => format!("{stem}.md"),
        _ => format!("{stem}_link.csv"),
    };
    let path = folder.join(&name);
    match kind {
        4 => std::fs::hard_link(target, path).unwrap(),
        #[cfg(unix)]
        5 => std::os::unix::fs::symlink(target, path).unwrap(),
        #[cfg(unix)]
        6 => std::os::unix::fs::symlink(folder, path).unwrap(),
        _ => write_table(&path, rows),
    }
    name
}

fn is_listed(log: &Log, name: &str) -> bool {
    let lists = |item: &&crate::data::LeftOut| Path::new(&item.name).ends_with(name);
    log.left_out
        .iter()
        .find(lists)
        .is_some_and(|item| !item.reason.is_empty())
}

#[test]
fn a_folder_gives_each_row_once_and_lists_all_else() {
    for seed in 0..60 {
        let mut random = stream(seed, &[]);
        let folder = tempfile::tempdir().unwrap();
        let mut rows = 0;
        let mut pairs = Vec::new();
        for number in 0..random.random_range(1..7) {
            let its_rows = rows..rows + random.random_range(1..40);
            let shard = format!(
                "{}/{number}.{}",
                number / 3,
                ENDINGS.choose(&mut random).unwrap()
            );
            write_table(&folder.path().join(&shard), its_rows.clone());
            rows = its_rows.end;
            pairs.push([
                write_decoy(folder.path(), &shard, its_rows, &mut random),
                shard,
            ]);
        }
        let log = Log::open(&[folder.path()], &ReadOptions::default()).unwrap();
        assert_eq!(rows_of(&log), expected(rows), "seed {seed}");
        for pair in &pairs {
            let listed = pair.iter().filter(|name| is_listed(&log, name));
            assert_eq!(
                listed.count(),
                1,
                "seed {seed}: {pair:?} in {:?}",
                log.left_out
            );
        }
        assert_eq!(log.feature_names(), COLUMNS[..2]);
        assert!(COLUMNS[3..].iter().all(|name| is_listed(&log, name)));
    }
}

fn write_episode(file: &H5File, group: &str, rows: Range<usize>, has_final_state: bool) {
    file.create_group(group).unwrap();
    for (name, columns) in [("obs", 0..2), ("actions", 2..3), ("rewards", 3..4)] {
        let end = rows.end + usize::from(has_final_state && name == "obs");
        let of_row = |row| columns.clone().map(move |column| cell(row, column));
        let values: Vec<f64> = (rows.start..end).flat_map(of_row).collect();
        let shape = [(end - rows.start) as u64, columns.len() as u64];
        let dataset = file
            .new_dataset::<f64>()
            .shape(shape)
            .create(&format!("{group}/{name}"));
        dataset.unwrap().write_raw(&values).unwrap();
    }
}

#[test]
fn linked_episodes_are_each_read_once() {
    for seed in 0..30 {
        let mut random = stream(seed, &[]);
        let folder = tempfile::tempdir().unwrap();
        let [main, other] = ["main.h5", "other.h5"].map(|name| folder.path().join(name));
        let files = [&main, &other].map(|path| H5File::create(path).unwrap());
        let mut rows = 0;
        let mut aliases = Vec::new();
        let episodes = random.random_range(2..6);
        for number in 0..episodes {
            let group = format!("traj_{number}");
            let its_rows = rows..rows + random.random_range(1..6);
            rows = its_rows.end;
            let is_outside = number == 1 || number > 1 && random.random_bool(0.5);
            write_episode(
                &files[usize::from(is_outside)],
                &group,
                its_rows,
                random.random(),
            );
            if is_outside {
                files[0]
                    .create_external_link(&group, "other.h5", &group)
                    .unwrap();
            }
            if random.random_bool(0.5) {
                let alias = format!("traj_{}", 100 + number);
                match random.random_bool(0.5) && !is_outside {
                    true => files[0].root_group().link(&alias, &group).unwrap(),
                    false => files[0].create_soft_link(&alias, &group).unwrap(),
                }
                aliases.push(alias);
            }
        }
        files[0].write_vlen_strings("notes", &["a trial"]).unwrap();
        files.into_iter().for_each(|file| file.close().unwrap());

        for path in [&main, folder.path()] {
            let log = Log::open(&[path], &ReadOptions::default()).unwrap();
            assert_eq!(rows_of(&log), expected(rows), "seed {seed}");
            assert_eq!(log.episodes(), Some(episodes));
            let names = aliases
                .iter()
                .map(String::as_str)
                .chain(["rewards", "notes"]);
            for name in names {
                let lists = |item: &crate::data::LeftOut| item.name.starts_with(name);
                assert!(log.left_out.iter().any(lists), "seed {seed}: {name}");
            }
            assert_eq!(is_listed(&log, "other.h5"), path != main);
        }
    }
}

#[test]
fn a_log_may_have_more_files_than_can_be_open() {
    const FILES: usize = 150;
    let folder = tempfile::tempdir().unwrap();
    for row in 0..FILES {
        let file = H5File::create(folder.path().join(format!("{row}.h5"))).unwrap();
        write_episode(&file, "traj_0", row..row + 1, false);
        file.close_no_sync().unwrap();
    }
    let log = Log::open(&[folder.path()], &ReadOptions::default()).unwrap();
    // An open file would now give zeros or an error.
    for file in folder.path().read_dir().unwrap() {
        File::create(file.unwrap().path()).unwrap();
    }
    assert_eq!(rows_of(&log), expected(FILES));
}

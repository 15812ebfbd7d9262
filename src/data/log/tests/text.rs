//! Text tables long enough to be parsed in several blocks.

use std::fmt::Write;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::rows_of;
use crate::base::random::stream;
use crate::{Log, ReadOptions, Result};

const ROWS: usize = 12_000;

fn open(text: &str, options: ReadOptions) -> Result<Log> {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, text).unwrap();
    Log::open(&[file.path()], &options)
}

fn without_notes() -> ReadOptions {
    ReadOptions {
        exclude: vec!["note".into()],
        ..ReadOptions::default()
    }
}

#[test]
fn rows_and_their_lines_survive_any_cut_between_blocks() {
    let long = format!("\"{}\"", "a long note, with breaks\n".repeat(12));
    let notes = [
        "ok",
        "5\" pipe",
        "\"a, \"\"b\"\"\"",
        "\"ends in a break\n\"",
        &long,
        &long,
    ];
    let plain = "a long note without quotes".repeat(4);
    let unquoted = ["ok", "", "é", &plain, &plain];
    for (seed, ending) in (0..8).zip(["\n", "\r\n", "\r", "\n\n"].iter().cycle()) {
        let notes = if seed < 4 { &notes[..] } else { &unquoted[..] };
        let mut random = stream(seed, &[]);
        let mut text = String::from("x,note,action\n");
        let mut lines = Vec::new();
        let mut line = 2;
        for row in 0..ROWS {
            let note = notes.choose(&mut random).unwrap();
            writeln!(text, "{row}.5,{note},{row}.25").unwrap();
            lines.push(line);
            line += 1 + note.matches('\n').count();
        }
        let log = open(&text.replace('\n', ending), without_notes()).unwrap();
        let wanted: Vec<_> = (0..ROWS)
            .map(|row| vec![row as f64 + 0.5, row as f64 + 0.25])
            .collect();
        assert!(rows_of(&log) == wanted, "{ending:?}");
        for _ in 0..50 {
            let row = random.random_range(0..ROWS);
            let line = 1 + (lines[row] - 1) * ending.matches('\n').count().max(1);
            assert_eq!(log.place(row), format!("line {line}"), "{ending:?}");
        }
    }
}

fn table(note: impl Fn(usize) -> &'static str) -> String {
    let row = |row| format!("{row}.5,{}{row}.25,{}\n", "0".repeat(100), note(row));
    String::from("x,action,note\n") + &(0..ROWS).map(row).collect::<String>()
}

#[test]
fn a_stray_quote_is_refused_by_its_line_however_it_ends() {
    for (first, closing_row) in [(7, ROWS), (9000, 9001), (9000, 11_000), (ROWS - 1, ROWS)] {
        for closing in ["\"oops", "oops\""] {
            let note = |row| match row {
                _ if row == first => "\"oops",
                _ if row == closing_row => closing,
                _ => "ok",
            };
            let error = open(&table(note), without_notes())
                .err()
                .unwrap()
                .to_string();
            assert!(error.contains(&format!("line {} ", first + 2)), "{error}");
        }
    }
}

#[test]
fn a_column_may_show_its_words_only_at_the_end() {
    let text = table(|row| {
        if row + 1 == ROWS {
            "other"
        } else {
            ["1", "2"][row % 2]
        }
    });
    let options = ReadOptions {
        categorical: vec!["note".into()],
        ..ReadOptions::default()
    };
    let log = open(&text, options).unwrap();
    assert_eq!(
        log.features[1].levels.as_deref().unwrap(),
        ["1", "2", "other"]
    );
    let levels: Vec<f64> = rows_of(&log)[ROWS - 3..].iter().map(|row| row[1]).collect();
    assert_eq!(levels, [1.0, 0.0, 2.0]);
}

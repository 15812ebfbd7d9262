//! Text tables as people save them.

use crate::support::{run_text as run, *};

fn clean() -> String {
    std::fs::read_to_string(fixture("table.csv")).unwrap()
}

/// The table with each line passed through `change`, which is also given its number from 1.
fn lines(change: impl Fn(usize, &str) -> String) -> String {
    clean()
        .lines()
        .zip(1..)
        .map(|(line, number)| change(number, line) + "\n")
        .collect()
}

fn with_column(name: &str, cell: impl Fn(usize) -> String) -> String {
    lines(|number, line| {
        format!(
            "{line},{}",
            if number == 1 {
                name.into()
            } else {
                cell(number)
            }
        )
    })
}

#[test]
fn every_dialect_gives_the_clean_result() {
    let wanted = statistics(&run(clean(), "").unwrap());
    let variants = [
        clean().replace(',', "\t"),
        format!(
            "\u{feff}sep=;\r\n{}",
            clean()
                .replace(',', ";")
                .replace('.', ",")
                .replace('\n', "\r\n")
        ),
        format!("Drive log, March\n\n,,,,\n{}\n,,,,\n\n", clean()),
        format!("Drive log,,,,\n{}", clean().replace('\n', "\n\n")),
        clean().replace('\n', "\r").replace(',', " , "),
        clean().replace('\n', "\r") + "\n",
        format!("# {}", clean()),
        clean().replacen("a,b,c,action,episode", "'a',\"b\",c,ACTION,Episode", 1),
        lines(|number, line| {
            if number == 1 {
                format!(",{line},")
            } else {
                format!("{number},{line},")
            }
        }),
        with_column("reward", |number| number.to_string()),
        with_column("when", |number| format!("2024-03-01 10:{:02}", number % 60)),
    ];
    for variant in &variants {
        let report = run(variant, "").unwrap_or_else(|error| panic!("{error}: {variant}"));
        assert_eq!(
            (statistics(&report), report.episodes),
            (wanted.clone(), Some(12)),
            "{variant}"
        );
    }
    let utf16: Vec<u8> = format!("\u{feff}{}", variants[0])
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(statistics(&run(utf16, "").unwrap()), wanted);
}

#[test]
fn a_category_is_one_unit_under_every_rule() {
    let text = with_column("weather", |number| {
        ["dry", "rain", "snow"][number % 3].into()
    });
    let coded = with_column("weather", |number| [10, 20, 50][number % 3].to_string());
    let report = run(&text, "").unwrap();
    assert_eq!(report.units[3].df, Some(4));
    assert_statistics(
        &statistics(&run(&coded, "--categorical weather").unwrap()),
        &statistics(&report),
        0.1,
    );
    for search in ["pruned", "exhaustive"] {
        assert_eq!(
            run(&text, &format!("--rule combinatorial --search {search}"))
                .unwrap()
                .identified,
            [["a", "c"]]
        );
    }
}

#[test]
fn doubtful_cells_are_refused_with_their_line() {
    let at_line_40 = |odd: &'static str, usual: &'static str| {
        with_column("extra", move |number| {
            if number == 40 {
                odd.into()
            } else {
                usual.replace('#', &(number % 7).to_string())
            }
        })
    };
    for (odd, usual, words) in [
        ("oops", "#.5", &["extra", "line 40", "oops"][..]),
        ("", "#.5", &["extra", "line 40", "--drop-missing"]),
        ("inf", "#.5", &["extra", "line 40", "infinite"]),
        ("\"1,234\"", "#", &["extra", "line 40", "thousands"]),
        ("Level3", "level#", &["extra", "line 40", "Level3"]),
        ("1,2", "#", &["line 40", "7 cells"]),
    ] {
        assert_refused(run(at_line_40(odd, usual), ""), words);
    }
    assert_refused(
        run(at_line_40("oops", "#").replace('\n', "\r\n\r\n"), ""),
        &["line 79"],
    );
    assert!(run(at_line_40("oops", "#"), "--exclude extra").is_ok());
    assert_refused(
        run(with_column("user", |number| format!("u{number}")), ""),
        &["user", "120 levels", "--exclude"],
    );
    assert_refused(run(clean().split_once('\n').unwrap().1, ""), &["header"]);
    assert_refused(
        run(clean().replacen('b', "a", 1), ""),
        &["more than one column"],
    );
}

#[test]
fn gaps_are_dropped_once_for_all_fits() {
    let gapped = lines(|number, line| {
        if number % 10 == 0 {
            format!("NA{}", &line[line.find(',').unwrap()..])
        } else {
            line.into()
        }
    });
    let shortened = lines(|number, line| {
        if number % 10 == 0 {
            String::new()
        } else {
            line.into()
        }
    });
    let report = run(gapped, "--drop-missing").unwrap();
    assert!(report.rows == 108 && warns(&report, "rows_dropped"));
    assert_statistics(
        &statistics(&report),
        &statistics(&run(shortened, "").unwrap()),
        0.1,
    );
}

#[test]
fn a_name_alone_never_hides_a_feature_or_merges_agents() {
    let units = |name: &str| {
        run(with_column(name, |number| (number % 7).to_string()), "")
            .unwrap()
            .units
            .len()
    };
    assert_eq!(
        ["next_obstacle", "next_obs_0", "next_a"].map(units),
        [4, 3, 3]
    );
    assert_refused(
        run(clean().replacen("episode", "done", 1), ""),
        &["done", "holds 2", "rename"],
    );
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(
        &file,
        with_column("version", |number| ["1.1", "1.10"][number % 2].into()),
    )
    .unwrap();
    assert_eq!(
        json(&["identify", file.path().to_str().unwrap(), "--by", "version"])["agents"]["1.10"]["rows"],
        60
    );
}

#[test]
fn ids_keep_their_leading_zeros() {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(
        &file,
        with_column("who", |number| ["007", "7"][number % 2].into()),
    )
    .unwrap();
    assert_eq!(
        json(&["identify", file.path().to_str().unwrap(), "--by", "who"])["agents"]["007"]["rows"],
        60
    );
}

#[test]
fn shards_may_cut_through_episodes_and_take_a_column_from_their_folders() {
    let (folder, table) = (tempfile::tempdir().unwrap(), clean());
    let (header, rows) = table.split_once('\n').unwrap();
    for (index, rows) in rows.lines().collect::<Vec<_>>().chunks(4).enumerate() {
        let partition = folder.path().join(["who=early", "who=late"][index / 15]);
        std::fs::create_dir_all(&partition).unwrap();
        std::fs::write(
            partition.join(format!("{index}.csv")),
            format!("{header}\n{}", rows.join("\n")),
        )
        .unwrap();
    }
    let path = folder.path().to_str().unwrap();
    assert_eq!(json(&["inspect", path])["episodes"], 12);
    assert_eq!(
        json(&["identify", path, "--by", "who"])["agents"]["late"]["rows"],
        60
    );
}

#[test]
fn rows_that_look_like_the_header_are_rows_unless_it_has_words() {
    let numbered = (0..120).map(|row| format!("{},{},{}\n", row % 2, row / 2 % 2, row / 4 % 3));
    let numbered = String::from("0,1,2\n") + &numbered.collect::<String>();
    assert_eq!(run(numbered, "--actions 2").unwrap().rows, 120);
    assert_eq!(run(clean() + "\u{feff}" + &clean(), "").unwrap().rows, 240);
}

#[test]
fn a_few_whole_reals_are_choices_unless_an_option_describes_amounts() {
    let pointed = lines(|number, line| match line.rsplit_once(',') {
        Some((before, episode)) if number > 1 => format!("{before}.0,{episode}"),
        _ => line.into(),
    });
    let report = run(&pointed, "").unwrap();
    assert_eq!(statistics(&report), statistics(&run(clean(), "").unwrap()));
    assert!(warns(&report, "read_as_choices"));
    for flags in ["--policy gaussian", "--sigma 1"] {
        let report = run(&pointed, flags).unwrap();
        assert!(report.policy == "gaussian" && !warns(&report, "read_as_choices"));
    }
}

#[test]
fn the_instruction_is_a_category() {
    let report = run(
        with_column("task_index", |number| (number % 3).to_string()),
        "",
    )
    .unwrap();
    assert_eq!(
        (report.units[3].name.as_str(), report.units[3].df),
        ("task_index", Some(4))
    );
}

/// Each row of the table goes to the file that `shard` names, by its number from 0.
fn sharded(table: &str, shard: impl Fn(usize) -> String) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let (header, rows) = table.split_once('\n').unwrap();
    for (number, row) in rows.lines().enumerate() {
        let path = folder.path().join(shard(number));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let earlier = std::fs::read_to_string(&path).unwrap_or(format!("{header}\n"));
        std::fs::write(path, format!("{earlier}{row}\n")).unwrap();
    }
    folder
}

#[test]
fn partitions_share_their_episodes_and_spell_their_values_out() {
    let roads = ["dry", "wet%20snow", "__HIVE_DEFAULT_PARTITION__"];
    let folder = sharded(&clean(), |row| format!("road={}/0.csv", roads[row % 3]));
    let account = json(&["inspect", folder.path().to_str().unwrap()]);
    assert_eq!(account["episodes"], 12);
    assert_eq!(
        account["features"][3]["levels"].to_string(),
        r#"["dry","wet snow"]"#
    );
    assert_eq!(run_file(folder.path(), "--drop-missing").unwrap().rows, 80);
    assert_refused(
        run_file(folder.path(), "--shift 1"),
        &["--shift", "in order"],
    );
}

#[test]
fn a_shard_may_leave_a_column_empty_or_spell_its_labels_as_numbers() {
    let halves = |row: usize| format!("{}.csv", row / 60);
    let in_first = |first: &'static str| {
        let cell = move |line: usize| {
            if line < 62 {
                first
            } else {
                ["7", "x"][line % 2]
            }
            .into()
        };
        sharded(&with_column("extra", cell), halves)
    };
    let run_on = |first, flags: &str| {
        run_file(
            in_first(first).path(),
            &format!("--categorical extra {flags}"),
        )
    };
    assert_refused(run_on("", ""), &["extra", "line 2 of", "0.csv"]);
    assert_eq!(run_on("", "--drop-missing").unwrap().rows, 60);
    assert_eq!(run_on("7", "").unwrap().units[3].df, Some(2));
}

#[test]
fn a_copy_under_another_name_gets_a_warning() {
    let folder = sharded(&clean(), |_| "log.csv".into());
    std::fs::write(folder.path().join("log (1).csv"), clean()).unwrap();
    assert!(warns(
        &run_file(folder.path(), "").unwrap(),
        "repeated_rows"
    ));
}

#[test]
fn a_pair_of_stray_quotes_is_refused_among_words_and_short_rows() {
    let row = |line: usize| match line {
        20 => "dry,go,\"oops\n",
        60 => "wet,stop,oops\"\n",
        _ => ["dry,go\n", "wet,stop\n", "dry,stop,ok\n"][line % 3],
    };
    let text = String::from("road,action,note\n") + &(2..100).map(row).collect::<String>();
    assert_refused(run(text, "--exclude note"), &["quote", "line 20"]);
}

#[test]
fn a_table_with_a_reward_and_a_next_state_keeps_its_other_columns() {
    let text = with_column("obs_next_a,reward", |_| "1,1".into()).replacen('a', "obs_a", 1);
    assert_eq!(run(text, "").unwrap().units.len(), 3);
}

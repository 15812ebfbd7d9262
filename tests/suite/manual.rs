//! The manual's commands, outputs, flags and links, checked against the program.
//!
//! A `psi` command in a `sh` block is run if its log lies in data/. It must exit with 0, unless its
//! comment says "exits with N". A plain block right after it must be an excerpt of what it prints.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::psi;

/// The ways in which the manual starts the program.
const LAUNCHERS: [&str; 3] = ["psi ", "cargo run --release -- ", "python -m policyspace "];
/// Rounding differs between processors, and sends a network's training along another path.
const NETWORK_TOLERANCE: f64 = 0.1;
/// A linear fit's p may move by this share, since λ is exact only to a tolerance.
const LINEAR_TOLERANCE: f64 = 0.02;

/// A stretch of a page: a fenced block, or the prose between two of them.
struct Part {
    /// It is empty for a plain block, and absent for prose.
    language: Option<String>,
    text: String,
}

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir("docs").unwrap();
    let docs = docs.map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| is_page(path));
    docs.chain(["README.md".into(), "CHANGELOG.md".into()])
        .collect()
}

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "md")
}

fn parts(page: &Path) -> Vec<Part> {
    let mut parts = vec![Part {
        language: None,
        text: String::new(),
    }];
    for line in fs::read_to_string(page).unwrap().lines() {
        let last = parts.last_mut().unwrap();
        if let Some(language) = line.strip_prefix("```") {
            let language = last.language.is_none().then(|| language.to_string());
            let text = String::new();
            parts.push(Part { language, text });
        } else {
            last.text.extend([line, "\n"]);
        }
    }
    parts.retain(|part| !part.text.trim().is_empty());
    parts
}

fn prose(page: &Path) -> String {
    let parts = parts(page).into_iter();
    let prose = parts.filter(|part| part.language.is_none());
    prose.map(|part| part.text).collect()
}

fn arguments_of(line: &str) -> Option<&str> {
    LAUNCHERS
        .iter()
        .find_map(|launcher| line.strip_prefix(launcher))
}

struct Example {
    place: String,
    arguments: Vec<String>,
    exit_code: i32,
    shown: Option<String>,
}

impl Example {
    fn new(page: &Path, line: &str, shown: Option<String>) -> Option<Self> {
        let arguments = shlex::split(arguments_of(line)?).unwrap();
        let reads_data = arguments.get(1)?.starts_with("data/");
        let needs_adapters = line.contains("--devices");
        let stated = line.split_once("exits with ");
        (reads_data && !needs_adapters).then(|| Self {
            place: format!("{}: {line}", page.display()),
            arguments,
            exit_code: stated.map_or(0, |(_, rest)| rest[..1].parse().unwrap()),
            shown,
        })
    }
}

fn examples(page: &Path) -> Vec<Example> {
    let parts = parts(page);
    let mut examples = Vec::new();
    for (at, part) in parts.iter().enumerate() {
        if part.language.as_deref() != Some("sh") {
            continue;
        }
        let next = parts.get(at + 1);
        let output = next.filter(|next| next.language.as_deref() == Some(""));
        let mut shown = output.map(|output| output.text.clone());
        // The output belongs to the block's last command.
        for line in part.text.lines().rev() {
            examples.extend(Example::new(page, line, shown.take()));
        }
    }
    examples
}

/// The value of a word such as `4,000`, `2.1e-9;` or `<0.01%`, and that of its last digit.
fn number(word: &str) -> Option<(f64, f64)> {
    let word = word.trim_matches(['<', '.', ',', ';']).replace(',', "");
    let scale = if word.ends_with('%') { 0.01 } else { 1.0 };
    let word = word.trim_end_matches('%');
    let value: f64 = word.parse().ok()?;
    let (digits, exponent) = word.split_once('e').unwrap_or((word, "0"));
    let decimals = digits.split_once('.').map_or(0, |(_, after)| after.len());
    let last_digit = 10f64.powi(exponent.parse::<i32>().ok()? - decimals as i32);
    Some((value * scale, last_digit * scale))
}

fn words_agree(shown: &str, printed: &str, is_network: bool) -> bool {
    let (Some((wanted, last_digit)), Some((got, _))) = (number(shown), number(printed)) else {
        return shown == printed;
    };
    let is_count = last_digit == 1.0;
    let tolerance = if is_network {
        NETWORK_TOLERANCE
    } else if is_count {
        0.0
    } else {
        last_digit + LINEAR_TOLERANCE * wanted.abs()
    };
    (got - wanted).abs() <= tolerance
}

/// The first line that is shown but not printed. Lines may be left out, but must keep their order.
fn first_stray_line<'a>(shown: &'a str, printed: &str, is_network: bool) -> Option<&'a str> {
    let lines_agree = |shown: &str, printed: &str| {
        let (shown, printed) = (shown.split_whitespace(), printed.split_whitespace());
        shown.clone().count() == printed.clone().count()
            && (shown.zip(printed)).all(|(a, b)| words_agree(a, b, is_network))
    };
    let mut printed = printed.lines();
    let mut shown = shown.lines().filter(|line| !line.is_empty());
    shown.find(|line| !printed.any(|other| lines_agree(line, other)))
}

#[test]
fn an_excerpt_may_differ_only_by_rounding() {
    let printed = "40 episodes\nrain  2.1e-9  0.0202  11%  used\nincome  0.405  no evidence";
    for (shown, suits_linear, suits_network) in [
        ("rain 2.2e-9 0.0203 11% used", true, true),
        ("rain 2.1e-12 0.0202 11% used", false, true),
        ("rain 2.1e-9 0.0702 13% used", false, true),
        ("rain 2.1e-9 0.2202 11% used", false, false),
        ("rain 2.1e-9 0.0202 11% unconfirmed", false, false),
        ("rain 2.1e-9 0.0202 11%", false, false),
        ("41 episodes", false, false),
        ("40 episodes\n\nincome 0.405 no evidence", true, true),
        ("income 0.405 no evidence\n40 episodes", false, false),
    ] {
        let suits = |is_network| first_stray_line(shown, printed, is_network).is_none();
        assert_eq!(
            (suits(false), suits(true)),
            (suits_linear, suits_network),
            "{shown}"
        );
    }
}

#[test]
fn commands_print_what_the_manual_shows() {
    // The commands run beside a copy of data/, so that their output files stay out of the checkout.
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("data")).unwrap();
    for entry in fs::read_dir("data").unwrap() {
        let path = entry.unwrap().path();
        if path.is_file() {
            fs::copy(&path, folder.path().join(&path)).unwrap();
        }
    }
    for page in ["README.md", "docs/tutorial.md"] {
        let examples = examples(Path::new(page));
        let shows_output = examples.iter().any(|example| example.shown.is_some());
        assert!(shows_output, "{page} has no output to check");
    }

    let mut networks = Vec::new();
    for example in pages().iter().flat_map(|page| examples(page)) {
        let place = example.place;
        let mut command = psi(&[]);
        command.args(example.arguments).current_dir(folder.path());
        let output = command.output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(
            output.status.code(),
            Some(example.exit_code),
            "{place}\n{printed}"
        );
        let is_network = printed.contains("held-out comparison");
        let shown = example.shown.unwrap_or_default();
        if let Some(line) = first_stray_line(&shown, &printed, is_network) {
            panic!("{place}\nshows\n{line}\nbut prints\n{printed}");
        }
        networks.extend(is_network.then_some(place));
    }
    assert!(
        networks.len() <= 1,
        "networks are slow, so only one example may fit one: {networks:?}"
    );
}

fn flags_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    words.filter(|word| word.starts_with("--") && word.len() > 2)
}

fn help(arguments: &[&str]) -> String {
    let output = psi(arguments).arg("--help").output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn every_flag_that_the_manual_names_exists() {
    let overview = help(&[]);
    let listed = overview.lines().skip_while(|line| *line != "Commands:");
    let listed = listed.skip(1).take_while(|line| !line.is_empty());
    let commands = listed.filter_map(|line| line.split_whitespace().next());
    let helps: String = commands.map(|command| help(&[command])).collect();
    let known: HashSet<&str> = flags_in(&helps).chain(flags_in(&overview)).collect();

    let mut named = 0;
    for page in pages() {
        for Part { language, text } in parts(&page) {
            let snippets: Vec<&str> = match language {
                Some(_) => text.lines().collect(),
                None => text.split('`').skip(1).step_by(2).collect(),
            };
            // A snippet that starts with another program's name holds that program's flags.
            let ours = snippets
                .into_iter()
                .filter_map(|code| arguments_of(code).or(code.starts_with("--").then_some(code)));
            for flag in ours.flat_map(flags_in) {
                assert!(known.contains(flag), "{} names {flag}", page.display());
                named += 1;
            }
        }
    }
    assert!(named > 0, "no flag was found in the manual");
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase();
        let is_dropped = |letter: char| !letter.is_alphanumeric() && !" -_".contains(letter);
        title.replace(is_dropped, "").replace(' ', "-")
    };
    let prose = prose(page);
    let headings = prose.lines().filter(|line| line.starts_with('#'));
    headings.map(anchor).collect()
}

#[test]
fn every_relative_link_resolves() {
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages() {
        for rest in prose(&page).split("](").skip(1) {
            let (link, _) = rest.split_once(')').unwrap();
            if link.contains("://") {
                continue;
            }
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                _ => page.with_file_name(file),
            };
            let has_anchor = || is_page(&target) && anchors(&target).iter().any(|a| a == anchor);
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 0, "no link was found in the manual");
    assert!(broken.is_empty(), "{broken:#?}");
}

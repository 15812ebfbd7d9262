//! Nothing of the user's is lost, whatever is named as an output and however a run ends.

use std::fs;
use std::path::Path;
use std::process::Output;

use policyspace::{Log, Monitor, identify};

use crate::support::*;

fn run(folder: &Path, arguments: &str) -> Output {
    let mut command = psi(&arguments.split(' ').collect::<Vec<_>>());
    command.current_dir(folder).output().unwrap()
}

/// A folder that holds `log.csv`.
fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(fixture("table.csv"), folder.path().join("log.csv")).unwrap();
    folder
}

#[test]
fn an_output_replaces_only_a_file_of_its_own_kind() {
    let folder = folder();
    let folder = folder.path();
    let writers = [
        ("synth --rows 100 --out", "synth.h5"),
        ("identify log.csv --out", "result.h5"),
        ("identify log.csv --html", "page.html"),
        ("imitate log.csv --out", "policy.npz"),
    ];
    fs::write(folder.join("index.html"), "<!doctype html><p>Mine").unwrap();
    for (command, output) in writers.iter().chain(&writers) {
        assert!(
            run(folder, &format!("{command} {output}")).status.success(),
            "{command}"
        );
    }
    for (command, output) in writers {
        let others = writers
            .map(|(_, name)| name)
            .into_iter()
            .chain(["index.html", "log.csv"]);
        for other in
            others.filter(|&other| other != output && (output, other) != ("synth.h5", "result.h5"))
        {
            let before = fs::read(folder.join(other)).unwrap();
            assert_eq!(
                run(folder, &format!("{command} {other}")).status.code(),
                Some(2)
            );
            assert!(
                fs::read(folder.join(other)).unwrap() == before,
                "{command} {other}"
            );
        }
    }
}

#[test]
fn earlier_results_beside_the_log_are_no_inputs() {
    let folder = folder();
    for inputs in [".", ".", "log.csv result.h5 page.html"] {
        let command = format!("identify {inputs} --out result.h5 --html page.html --json");
        assert_eq!(json_of(run(folder.path(), &command))["rows"], 120);
    }
}

#[test]
fn a_log_that_changes_under_a_run_gives_an_error() {
    let changes: [fn(&fs::File); 2] = [
        |file| file.set_len(file.metadata().unwrap().len() / 2).unwrap(),
        |file| {
            file.set_modified(std::time::SystemTime::UNIX_EPOCH)
                .unwrap()
        },
    ];
    for change in changes {
        let folder = folder();
        let path = folder.path().join("log.h5");
        json(&["synth", "--rows", "5000", "--out", path.to_str().unwrap()]);
        let Flags { settings, reading } = parse("");
        let log = Log::open(&[&path], &reading).unwrap();
        change(&fs::File::options().write(true).open(&path).unwrap());
        assert_refused(
            identify(&log, &settings, &Monitor::default()),
            &["log.h5", "changed"],
        );
    }
}

#[test]
fn a_cap_on_memory_covers_the_matrices_of_a_wide_log() {
    let mut random = policyspace::sim::Random::new(0);
    let [x, actions] = [3000, 1].map(|width| noise(20, width, 0.0, &mut random));
    assert_refused(
        run_arrays(&[("x", &x), ("actions", &actions)], "--memory 100M"),
        &["--memory"],
    );
}

#[test]
fn names_cannot_steer_a_terminal_or_reverse_a_page() {
    let folder = folder();
    let name = "a\u{1b}[2J\u{9b}\u{202e}\u{2067}z";
    let table = fs::read_to_string(fixture("table.csv")).unwrap();
    fs::write(folder.path().join("log.csv"), table.replacen('a', name, 1)).unwrap();
    for command in [
        "identify log.csv --html page.html",
        "identify log.csv --json",
        "inspect log.csv",
        "identify log.csv --exclude q",
    ] {
        let Output { stdout, stderr, .. } = run(folder.path(), command);
        let page = fs::read(folder.path().join("page.html")).unwrap();
        let shown = String::from_utf8([stdout, stderr, page].concat()).unwrap();
        assert!(
            !shown.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{2067}']),
            "{command}"
        );
    }
    assert_eq!(
        json_of(run(folder.path(), "identify log.csv --json"))["units"][0]["name"],
        name
    );
}

#[test]
fn a_machine_without_a_desktop_prints_no_error() {
    let mut command = psi(&["devices"]);
    command
        .env_remove("XDG_RUNTIME_DIR")
        .env_remove("NODEVICE_SELECT");
    assert!(!String::from_utf8_lossy(&command.output().unwrap().stderr).contains("XDG"));
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};

    use super::*;

    fn is_page(path: &Path) -> bool {
        fs::read_to_string(path).unwrap().ends_with("</html>\n")
    }

    #[test]
    fn links_and_pipes_are_written_through() {
        let folder = folder();
        let at = |name: &str| folder.path().join(name);
        let write = |name: &str| {
            run(folder.path(), &format!("identify log.csv --html {name}"))
                .status
                .success()
        };
        symlink("new.html", at("link.html")).unwrap();
        assert!(write("link.html") && at("link.html").is_symlink() && is_page(&at("new.html")));
        fs::write(at("one.html"), "").unwrap();
        fs::hard_link(at("one.html"), at("other.html")).unwrap();
        assert!(write("one.html") && is_page(&at("other.html")));
        assert!(
            Command::new("mkfifo")
                .arg(at("pipe"))
                .status()
                .unwrap()
                .success()
        );
        let pipe = at("pipe");
        let reader = std::thread::spawn(move || is_page(&pipe));
        assert!(write("pipe") && at("pipe").metadata().unwrap().file_type().is_fifo());
        assert!(reader.join().unwrap());
    }

    #[test]
    fn permissions_are_kept_and_respected() {
        let folder = folder();
        let result = folder.path().join("result.h5");
        let write = || {
            run(folder.path(), "identify log.csv --out result.h5")
                .status
                .success()
        };
        assert!(write());
        for (mode, is_written) in [(0o600, true), (0o664, true), (0o444, false)] {
            fs::set_permissions(&result, fs::Permissions::from_mode(mode)).unwrap();
            assert_eq!(write(), is_written);
            assert_eq!(
                result.metadata().unwrap().permissions().mode() & 0o777,
                mode
            );
        }
    }

    #[test]
    fn a_signal_ends_a_run_that_waits_for_input_and_leaves_no_file() {
        for (signal, number, code) in [("TERM", Some(15), None), ("INT", None, Some(1))] {
            let folder = tempfile::tempdir().unwrap();
            let files = || folder.path().read_dir().unwrap().count();
            let mut command = psi(&["identify", "-"]);
            command
                .env("TMPDIR", folder.path())
                .stdin(Stdio::piped())
                .stderr(Stdio::null());
            let mut child = command.spawn().unwrap();
            let _open = child.stdin.take();
            while files() == 0 {
                assert!(child.try_wait().unwrap().is_none());
                std::thread::yield_now();
            }
            let kill = format!("kill -{signal} {}", child.id());
            assert!(
                Command::new("sh")
                    .args(["-c", &kill])
                    .status()
                    .unwrap()
                    .success()
            );
            let status = child.wait().unwrap();
            assert_eq!((status.signal(), status.code(), files()), (number, code, 0));
        }
    }
}

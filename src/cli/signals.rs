//! Turns Ctrl-C into a request to stop, and cleans up before any signal ends the process.

use crate::Monitor;
use crate::base::temporary::remove_all_then;

/// A shell reports this code for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// If a handler cannot be installed, its signal still ends the process.
pub fn handle(monitor: Monitor) {
    ctrlc::set_handler(move || match monitor.check() {
        Ok(()) => monitor.cancel(),
        Err(_) => remove_all_then(|| std::process::exit(INTERRUPTED)),
    })
    .ok();
    #[cfg(unix)]
    handle_termination();
}

#[cfg(unix)]
fn handle_termination() {
    use signal_hook::consts::{SIGHUP, SIGQUIT, SIGTERM, SIGXCPU};
    use signal_hook::low_level::emulate_default_handler;

    // Under nohup, a hangup must stay ignored.
    let has_default_action = |&signal: &i32| {
        // SAFETY: zeros are a valid `sigaction`, and without a new action the call only reads.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction == libc::SIG_DFL
        }
    };
    let fatal = [SIGTERM, SIGHUP, SIGQUIT, SIGXCPU]
        .into_iter()
        .filter(has_default_action);
    if let Ok(mut signals) = signal_hook::iterator::Signals::new(fatal) {
        std::thread::spawn(move || {
            for signal in signals.forever() {
                remove_all_then(|| drop(emulate_default_handler(signal)));
            }
        });
    }
}

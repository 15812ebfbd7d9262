//! Counts allocations, so it has a process to itself.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use policyspace::sim::Random;
use policyspace::{Column, Device, Log, Monitor, ReadOptions, Settings, identify_agents};

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

/// The executor frees one block of this size untouched, to tune the system's allocator.
const UNTOUCHED: usize = 16 << 20;

struct Counting;

fn counted(layout: Layout) -> usize {
    if layout.size() == UNTOUCHED {
        0
    } else {
        layout.size()
    }
}

// SAFETY: every call is passed on unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let before = HELD.fetch_add(counted(layout), Relaxed);
        PEAK.fetch_max(before + counted(layout), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(counted(layout), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const AGENTS: usize = 16;
const ROWS_EACH: usize = 60_000;
const FEATURES: usize = 8;
/// Room for the rows of a few agents, and not of all.
const MEMORY: usize = 24 << 20;

fn mixed_log() -> Log {
    let mut random = Random::new(0);
    let rows = AGENTS * ROWS_EACH;
    let x: Vec<f64> = (0..rows * FEATURES).map(|_| random.normal()).collect();
    let choose = |row: &[f64]| u8::from(row[0] + 2.0 * random.normal() > 0.0);
    let actions: Vec<u8> = x.chunks(FEATURES).map(choose).collect();
    let agents: Vec<u8> = (0..rows).map(|row| (row / ROWS_EACH) as u8).collect();
    let columns = [
        Column::real("x", FEATURES, x),
        Column::integer("actions", 1, actions),
        Column::integer("agent", 1, agents),
    ];
    let mut options = ReadOptions::default();
    options.by = Some("agent".into());
    options.memory = Some(MEMORY as u64);
    Log::from_columns(columns.map(Result::unwrap).into(), &options).unwrap()
}

#[test]
fn agents_share_the_memory_however_many_threads_there_are() {
    let log = mixed_log();
    let mut settings = Settings::default();
    settings.backend = Device::Cpu;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(AGENTS).build();
    let pool = pool.unwrap();
    // faer reserves a buffer on each thread's first product, and thin matrices touch little of it.
    let square = faer::Mat::<f64>::identity(64, 64);
    pool.broadcast(|_| square.transpose() * &square);
    let run = || identify_agents(&log, &settings, &Monitor::default());
    let before = HELD.load(Relaxed);
    PEAK.store(before, Relaxed);
    let found = pool.install(run).unwrap();
    let peak = PEAK.load(Relaxed) - before;
    assert!(peak < MEMORY, "{peak} bytes");
    assert_eq!(found.agents.len(), AGENTS);
    for (_, report) in found.agents {
        assert_eq!(report.unwrap().identified[0][0], "x[0]");
    }
}

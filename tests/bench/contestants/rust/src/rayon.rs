//! rayon: `spawn` from the producers' threads, and `join`. Its queue has no bound.
#![no_main]

mod harness;

use harness::{Span, Workload};
use rayon::{ThreadPool, ThreadPoolBuilder};

fn start_pool() -> ThreadPool {
    ThreadPoolBuilder::new()
        .num_threads(harness::workers())
        .build()
        .expect("cannot start the pool")
}

extern "C" fn run_execute() {
    let pool = start_pool();
    harness::measure_tasks(|task| pool.spawn(move || task.run()));
}

fn sum(mut own: Span) -> i64 {
    match own.split() {
        None => own.finish(),
        Some(rest) => {
            let (own_sum, rest_sum) = rayon::join(|| sum(own), || sum(rest));
            own_sum + rest_sum
        }
    }
}

extern "C" fn run_fork_join() {
    let pool = start_pool();
    harness::measure_forks(|all| pool.install(|| sum(all)));
}

#[export_name = "workloads"]
pub static WORKLOADS: [Workload; 3] = [
    Workload::new(b"execute\0", run_execute),
    Workload::new(b"fork-join\0", run_fork_join),
    Workload::END,
];

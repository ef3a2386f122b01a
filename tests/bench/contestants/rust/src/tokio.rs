//! Tokio's multi-threaded runtime. Tasks go to `spawn`, since these never block and the runtime has
//! nothing else to do. Its queue has no bound.
#![no_main]

mod harness;
mod http;

use harness::{Span, Workload};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

fn start_runtime() -> Runtime {
    Builder::new_multi_thread()
        .worker_threads(harness::workers())
        .build()
        .expect("cannot start the runtime")
}

extern "C" fn run_execute() {
    let runtime = start_runtime();
    harness::measure_tasks(|task| drop(runtime.spawn(async move { task.run() })));
}

/// A recursive future needs a box at each level, so a loop spawns and awaits the same children in
/// the same order.
fn spawn_sum(mut own: Span) -> JoinHandle<i64> {
    tokio::spawn(async move {
        let mut children = Vec::new();
        while let Some(rest) = own.split() {
            children.push(spawn_sum(rest));
        }
        let mut sum = own.finish();
        while let Some(child) = children.pop() {
            sum += child.await.expect("a task failed");
        }
        sum
    })
}

extern "C" fn run_fork_join() {
    let runtime = start_runtime();
    harness::measure_forks(|all| {
        runtime
            .block_on(async { spawn_sum(all).await })
            .expect("a task failed")
    });
}

#[export_name = "workloads"]
pub static WORKLOADS: [Workload; 4] = [
    Workload::new(b"execute\0", run_execute),
    Workload::new(b"fork-join\0", run_fork_join),
    Workload::new(b"http\0", http::run),
    Workload::END,
];

//! The C harness, which supplies `main`. These peers therefore do the same work as the others, and
//! are measured and checked by the same code.

use std::ffi::c_void;
use std::os::raw::c_uint;
use std::sync::atomic::{AtomicPtr, Ordering};

/// `struct workload`. A program lists its own in a static named `workloads`.
#[repr(C)]
pub struct Workload {
    name: Option<&'static u8>,
    run: Option<extern "C" fn()>,
}

impl Workload {
    pub const END: Self = Self {
        name: None,
        run: None,
    };

    /// `name` ends with a NUL.
    pub const fn new(name: &'static [u8], run: extern "C" fn()) -> Self {
        Self {
            name: Some(&name[0]),
            run: Some(run),
        }
    }
}

/// `struct span` of forks.h.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Span {
    first: u64,
    last: u64,
}

extern "C" {
    fn feed_next(feed: *mut c_void) -> *mut c_void;
    fn task_run(arg: *mut c_void);
    fn tasks_workers() -> c_uint;
    fn tasks_measure(produce: extern "C" fn(*mut c_void));
    fn span_split(own: &mut Span) -> Span;
    fn span_finish(span: Span) -> i64;
    fn forks_measure(run_root: extern "C" fn(Span) -> i64);
}

impl Span {
    /// Keeps the lower half and returns the upper, unless only one job is left.
    pub fn split(&mut self) -> Option<Span> {
        (self.first < self.last).then(|| unsafe { span_split(self) })
    }

    pub fn finish(self) -> i64 {
        unsafe { span_finish(self) }
    }
}

pub struct Task(usize);

impl Task {
    pub fn run(self) {
        unsafe { task_run(self.0 as *mut c_void) }
    }
}

pub fn workers() -> usize {
    unsafe { tasks_workers() as usize }
}

/// The harness's callbacks take no context, so they find their closure here. It is only read while
/// the function that stored it is still running.
static CLOSURE: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// Measures `submit`, which the producers' threads call with every task.
pub fn measure_tasks<F: Fn(Task) + Sync>(mut submit: F) {
    extern "C" fn produce<F: Fn(Task)>(feed: *mut c_void) {
        let submit = unsafe { &*CLOSURE.load(Ordering::SeqCst).cast::<F>() };
        loop {
            match unsafe { feed_next(feed) } as usize {
                0 => return,
                id => submit(Task(id)),
            }
        }
    }

    CLOSURE.store((&mut submit as *mut F).cast(), Ordering::SeqCst);
    unsafe { tasks_measure(produce::<F>) }
}

/// Measures `run_root`, which returns the result of a task for the whole span.
pub fn measure_forks<F: Fn(Span) -> i64>(mut run_root: F) {
    extern "C" fn call<F: Fn(Span) -> i64>(all: Span) -> i64 {
        let run_root = unsafe { &*CLOSURE.load(Ordering::SeqCst).cast::<F>() };
        run_root(all)
    }

    CLOSURE.store((&mut run_root as *mut F).cast(), Ordering::SeqCst);
    unsafe { forks_measure(call::<F>) }
}

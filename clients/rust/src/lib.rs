//! Times the parts of a program and sends them to `hputraced`, through libhputrace.
//!
//! ```no_run
//! let tracer = hputrace::Tracer::new("app");
//! {
//!     let _span = tracer.span("decrypt");
//!     // This is timed, up to the end of the scope.
//! }
//! ```
//!
//! Nothing here panics or fails, and a span never waits for the daemon. With no daemon the
//! program runs as usual, and one that starts later gets the spans that 16 MiB have held.
#![deny(missing_docs, unsafe_op_in_unsafe_fn)]

use std::cell::RefCell;
use std::ffi::{CStr, CString};
use std::marker::PhantomData;

mod sys {
    use std::os::raw::{c_char, c_int};

    #[repr(C)]
    pub struct Handle([u8; 0]);

    pub const PATIENCE_MS: c_int = 2;

    // Every call takes a null handle, and any thread may make it.
    #[link(name = "hputrace")]
    extern "C" {
        pub fn hputrace_new_spans(stream: *const c_char) -> *mut Handle;
        pub fn hputrace_set(handle: *mut Handle, option: c_int, value: u64) -> c_int;
        pub fn hputrace_open(handle: *mut Handle) -> c_int;
        pub fn hputrace_begin(handle: *mut Handle, name: *const c_char);
        pub fn hputrace_end(handle: *mut Handle);
        pub fn hputrace_close(handle: *mut Handle) -> c_int;
        pub fn hputrace_error(handle: *const Handle) -> *const c_char;
        pub fn hputrace_free(handle: *mut Handle);
    }
}

/// How long opening and closing wait for a daemon that is there but does not answer.
const PATIENCE_MS: u64 = 100;

/// The writer of one stream of spans. Threads may share it, and each gets a track of its own.
///
/// Dropping it sends what is left and ends the stream. A `static` is never dropped, so it can lose the
/// spans of the last 0.1 s before the program exits.
pub struct Tracer {
    handle: *mut sys::Handle,
    refusal: Option<String>,
}

// SAFETY: libhputrace takes calls on one handle from any thread.
unsafe impl Send for Tracer {}
unsafe impl Sync for Tracer {}

impl Tracer {
    /// Opens `stream` on the daemon at `$HPUTRACE_SOCKET`, or at the usual socket.
    pub fn new(stream: &str) -> Tracer {
        // A name with a NUL becomes the empty one, which the library refuses with its reason.
        let stream = CString::new(stream).unwrap_or_default();

        // SAFETY: the name is terminated, and no other thread has the handle to change its error.
        unsafe {
            let handle = sys::hputrace_new_spans(stream.as_ptr());

            sys::hputrace_set(handle, sys::PATIENCE_MS, PATIENCE_MS);
            let refusal = (sys::hputrace_open(handle) < 0)
                .then(|| CStr::from_ptr(sys::hputrace_error(handle)).to_string_lossy().into());
            Tracer { handle, refusal }
        }
    }

    /// Why this tracer records nothing, such as that its stream has another writer. A daemon that
    /// is not running is no such reason, since it may start later.
    pub fn refusal(&self) -> Option<&str> {
        self.refusal.as_deref()
    }

    /// Begins a span, which lasts until the guard is dropped. Spans nest within a thread.
    ///
    /// If a span ends before one that began inside it, the inner one is recorded in two pieces,
    /// so that each name still has its whole time.
    pub fn span(&self, name: &str) -> Span<'_> {
        Span { serial: with_stack(|stack| stack.begin(self.handle, name)), owner: PhantomData }
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        // SAFETY: no guard that borrows this tracer is left, and `Stack::end` uses only the handle
        // of a guard that is.
        unsafe {
            sys::hputrace_close(self.handle);
            sys::hputrace_free(self.handle);
        }
    }
}

/// A span that is under way. It cannot leave its thread.
#[must_use = "the span ends as soon as this is dropped; write `let _span = ...`"]
pub struct Span<'a> {
    serial: Option<u64>, // None if there was no room to begin it.
    owner: PhantomData<(&'a Tracer, *const ())>,
}

impl Drop for Span<'_> {
    fn drop(&mut self) {
        with_stack(|stack| stack.end(self.serial?));
    }
}

/// A thread's open spans, outermost first. libhputrace can end only the innermost, while guards can
/// be dropped in any order.
struct Stack {
    spans: Vec<OpenSpan>,
    names: Vec<u8>, // Each ends in a NUL.
    begun: u64,
}

struct OpenSpan {
    serial: u64,
    handle: *mut sys::Handle,
    name_size: usize,
}

thread_local! {
    static STACK: RefCell<Stack> =
        const { RefCell::new(Stack { spans: Vec::new(), names: Vec::new(), begun: 0 }) };
}

/// None while the thread is ending, or if an allocator that is itself timed has come back in.
fn with_stack<T>(act: impl FnOnce(&mut Stack) -> Option<T>) -> Option<T> {
    STACK.try_with(|stack| act(&mut *stack.try_borrow_mut().ok()?)).ok()?
}

impl Stack {
    fn begin(&mut self, handle: *mut sys::Handle, name: &str) -> Option<u64> {
        let (start, name_size) = (self.names.len(), name.len() + 1);

        self.spans.try_reserve(1).ok()?;
        self.names.try_reserve(name_size).ok()?;
        self.names.extend(name.bytes().map(|byte| if byte == 0 { b' ' } else { byte }));
        self.names.push(0);
        self.begun += 1;
        self.spans.push(OpenSpan { serial: self.begun, handle, name_size });
        // SAFETY: the caller borrows the tracer, and the name is terminated.
        unsafe { sys::hputrace_begin(handle, self.names[start..].as_ptr().cast()) };
        Some(self.begun)
    }

    fn end(&mut self, serial: u64) -> Option<()> {
        let place = self.spans.iter().rposition(|span| span.serial == serial)?;
        let OpenSpan { handle, name_size, .. } = self.spans.remove(place);
        let inner = &self.spans[place..];
        let mut start = self.names.len() - inner.iter().map(|span| span.name_size).sum::<usize>();

        // SAFETY: the guard being dropped borrows this handle's tracer, and names are terminated.
        unsafe {
            for _ in 0..=inner.iter().filter(|span| span.handle == handle).count() {
                sys::hputrace_end(handle);
            }
            start -= name_size;
            self.names.drain(start..start + name_size);
            for span in inner {
                if span.handle == handle {
                    sys::hputrace_begin(handle, self.names[start..].as_ptr().cast());
                }
                start += span.name_size;
            }
        }
        Some(())
    }
}

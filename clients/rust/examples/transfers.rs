//! Times the parts of an application that sends confidential transfers. The sleeps stand for its
//! calls to tfhe-rs.
//!
//!     cargo run --example transfers
//!     hputrace-query --stream app top
use std::thread::sleep;
use std::time::Duration;

fn main() {
    let tracer = hputrace::Tracer::new("app");

    if let Some(reason) = tracer.refusal() {
        eprintln!("not timed: {reason}");
    }
    for _ in 0..10 {
        let _transfer = tracer.span("transfer");

        for (part, milliseconds) in [("encrypt", 1), ("wait for the board", 4), ("decrypt", 2)] {
            let _part = tracer.span(part);

            sleep(Duration::from_millis(milliseconds));
        }
    }
}

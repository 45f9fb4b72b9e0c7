//! Uses the crate as its example does not. tests/e2e/rust.c runs this, and checks the stream.
use hputrace::Tracer;

fn main() {
    let tracer = Tracer::new("guards");
    let second = Tracer::new("second");

    println!("{}", Tracer::new("a\0b").refusal().unwrap());

    let outer = tracer.span("outer");
    let other = second.span("of the second");
    let inner = tracer.span("inner");
    drop(outer);
    drop(tracer.span("a\0é"));
    drop(inner);
    drop(other);

    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..1000).for_each(|_| drop(tracer.span("shared"))));
        }
    });

    // Neither may touch a handle that has been freed.
    let gone = Tracer::new("gone");
    let last = tracer.span("last");
    std::mem::forget(gone.span("forgotten"));
    drop(gone);
    drop(last);
}

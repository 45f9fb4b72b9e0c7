"""Fits a line by gradient descent, and tells hputraced where the time goes.

    python3 train.py
    hputrace-query steps --by epoch
    hputrace-query top

With no daemon it just trains.
"""

import sys

import hputrace

EPOCHS, SAMPLES, BATCH_SIZE = 5, 10_000, 512

trace = hputrace.Tracer(sys.argv[1] if len(sys.argv) > 1 else "train")
inputs = [sample * 7919 % SAMPLES / SAMPLES * 2 - 1 for sample in range(SAMPLES)]


class Line:
    slope = offset = 0.0

    def error(self, x: float) -> float:
        return self.slope * x + self.offset - (3 * x + 2)


def train_batch(model: Line, batch: list[float]) -> None:
    with trace.span("gradient"):
        slope = sum(model.error(x) * x for x in batch)
        offset = sum(model.error(x) for x in batch)
    with trace.span("update"):
        model.slope -= 0.2 * slope / len(batch)
        model.offset -= 0.2 * offset / len(batch)


@trace.timed
def validate(model: Line) -> float:
    return sum(model.error(x) ** 2 for x in inputs) / SAMPLES


def main() -> None:
    model = Line()
    with trace.run():
        for epoch in range(1, EPOCHS + 1):
            with trace.epoch():
                for first in range(0, SAMPLES, BATCH_SIZE):
                    batch = inputs[first:first + BATCH_SIZE]
                    with trace.batch(samples=len(batch)):
                        train_batch(model, batch)
                print(f"epoch {epoch}: loss {validate(model):.6f}")
    if not trace.close():
        print(f"not traced: {trace.error}", file=sys.stderr)


if __name__ == "__main__":
    main()

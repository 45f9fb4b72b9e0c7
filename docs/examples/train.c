/* Fits a line by gradient descent, and tells hputraced where the time goes.
 *
 *     cc train.c $(pkg-config --cflags --libs hputrace) -o train && ./train
 *     hputrace-query steps --by epoch
 *     hputrace-query top
 *
 * With no daemon it just trains. */
#include <hputrace.h>
#include <stdio.h>

enum { EPOCHS = 5, SAMPLES = 100000, BATCH_SIZE = 4096 };

struct line {
    double slope, offset;
};

static double input(int sample)
{
    return (double)(sample * 7919 % SAMPLES) / SAMPLES * 2 - 1;
}

static double error_of(const struct line *model, double x)
{
    return model->slope * x + model->offset - (3 * x + 2);
}

static void train_batch(struct hputrace *trace, struct line *model, int first, int count)
{
    struct line gradient = {0, 0};

    hputrace_begin(trace, "gradient");
    for (int sample = first; sample < first + count; sample++) {
        gradient.slope += error_of(model, input(sample)) * input(sample);
        gradient.offset += error_of(model, input(sample));
    }
    hputrace_end(trace);

    hputrace_begin(trace, "update");
    model->slope -= 0.2 * gradient.slope / count;
    model->offset -= 0.2 * gradient.offset / count;
    hputrace_end(trace);
}

static double validate(struct hputrace *trace, const struct line *model)
{
    double loss = 0;

    hputrace_begin(trace, "validate");
    for (int sample = 0; sample < SAMPLES; sample++)
        loss += error_of(model, input(sample)) * error_of(model, input(sample));
    hputrace_end(trace);
    return loss / SAMPLES;
}

int main(int argc, char **argv)
{
    struct hputrace *trace = hputrace_new_spans(argc > 1 ? argv[1] : "train");
    struct line model = {0, 0};
    int traced = hputrace_open(trace) == 0;

    hputrace_run_begin(trace);
    for (int epoch = 1; epoch <= EPOCHS; epoch++) {
        hputrace_epoch_begin(trace);
        for (int first = 0; first < SAMPLES; first += BATCH_SIZE) {
            int count = SAMPLES - first < BATCH_SIZE ? SAMPLES - first : BATCH_SIZE;

            hputrace_batch_begin(trace);
            train_batch(trace, &model, first, count);
            hputrace_batch_end(trace, (uint64_t)count);
        }
        printf("epoch %d: loss %.6f\n", epoch, validate(trace, &model));
        hputrace_epoch_end(trace);
    }
    hputrace_run_end(trace);

    if (!traced || hputrace_close(trace) < 0)
        fprintf(stderr, "not traced: %s\n", hputrace_error(trace));
    hputrace_free(trace);
    return 0;
}

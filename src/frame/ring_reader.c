#include "frame/ring_reader.h"

static void run_reader(void *argument)
{
    struct ring_reader *reader = argument;
    while (!reader->should_stop || reader->is_busy) {
        if (!reader->is_busy) {
            wake_wait(&reader->work, -1, NO_DEADLINE);
            continue;
        }
        reader->read(reader->ring, reader->frame, reader->argument);
        reader->is_busy = false;
        wake_signal(reader->done);
    }
}

bool ring_reader_open(struct ring_reader *reader, struct error *err)
{
    return wake_open(&reader->work, err) &&
           thread_start(&reader->thread, "frame reader", THREAD_BACKGROUND, run_reader, reader,
                        err);
}

void ring_reader_close(struct ring_reader *reader)
{
    reader->should_stop = true;
    if (reader->work.is_open)
        wake_signal(&reader->work);
    thread_join(&reader->thread);
    wake_close(&reader->work);
}

void ring_reader_start(struct ring_reader *reader, uint64_t frame, ring_read *read, void *argument)
{
    reader->frame = frame;
    reader->read = read;
    reader->argument = argument;
    reader->is_busy = true;
    wake_signal(&reader->work);
}

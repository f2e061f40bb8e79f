/* roicast plugins: your own measurement, in C, C++ or CUDA, as a shared library.
 * Compile with `pkg-config --cflags roicast-plugin`; there is nothing to link. plugins.md in
 * roicast's manual is the guide.
 *
 * A plugin defines one symbol, `roicast_plugin`. roicast creates an instance of it for each ROI
 * that measures it, and for each cell or label of one.
 *
 * Threads:   each function is marked. [control] may allocate and block. [real-time] must do
 *            neither, since frames wait for it. Calls of one kind never overlap. During a reload,
 *            [control] calls for some instances run beside [real-time] calls for others.
 * Ownership: what roicast passes to a function is valid only during that call.
 * Growth:    later releases add members at the end of a struct, and change none. So each struct
 *            starts with its size, and a plugin that is built today goes on working. */
#ifndef ROICAST_PLUGIN_H
#define ROICAST_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define ROICAST_INLINE static inline __host__ __device__
#else
#define ROICAST_INLINE static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define ROICAST_PLUGIN_ABI 1

/* What you write. Clients get floats as doubles, and 32-bit integers as 64-bit ones. 8-bit and
 * 16-bit arrays stay as they are.
 *
 * Null is NaN in a floating-point field, and -1 in a signed integer one, so a result that can be
 * negative needs a floating-point field. Unsigned fields have no null. */
enum roicast_dtype {
    ROICAST_U8 = 1,
    ROICAST_U16 = 2,
    ROICAST_U32 = 3,
    ROICAST_I32 = 4,
    ROICAST_I64 = 5,
    ROICAST_F32 = 6,
    ROICAST_F64 = 7
};

struct roicast_field_spec {
    uint32_t size;    /* roicast_add_field sets this. */
    const char *name; /* Up to 40 lower-case letters, digits and _. */
    uint32_t dtype;   /* A roicast_dtype. */
    /* An array's axes, slowest first. With none, or with one element in all, it is one number.
     * ROICAST_U8 with the shape {n, 4} is an RGBA line, which the page shows as a waterfall. */
    uint32_t shape[4];
    const char *unit; /* Up to 31 bytes, or NULL. */
    /* How far --self-test lets `enqueue` differ from `measure`, as a fraction of the field's
     * largest value in that frame. */
    double tolerance;
};

/* For `create`. */
struct roicast_setup {
    uint32_t size;
    const char *roi_name;
    uint32_t x, y, width, height; /* The ROI's box in the frame. */
    const uint8_t *mask;          /* height x width: 1 where a pixel belongs to the ROI, or 0. */
    uint32_t pixel_count;         /* The 1s. */
    uint32_t sample_bytes;        /* 1 for uint8_t pixels, or 2 for uint16_t. */
    uint32_t full_scale;          /* Of the camera. Corrected values can be larger. */
    uint32_t max_batch;           /* No batch has more frames. */

    /* Not NULL if this instance will get `enqueue` in place of `measure`. It is the cudaStream_t
     * of every batch. Set it to NULL to have this instance run on the host after all. */
    void *cuda_stream;

    void *state; /* Yours to set. The other functions get it. */

    /* The value of a key in the [plugin] section, or NULL. Keys are in lower case. */
    const char *(*setting)(struct roicast_setup *setup, const char *key);
    /* Call it through roicast_add_field. */
    size_t (*add_field)(struct roicast_setup *setup, const struct roicast_field_spec *field);
    /* Says why `create` fails, as printf would, and returns -1. */
    int (*refuse)(struct roicast_setup *setup, const char *format, ...)
        __attribute__((format(printf, 2, 3)));
};

struct roicast_stamp {
    uint64_t seq;             /* It jumps where frames were lost. */
    int64_t time_us, mono_us; /* The capture time: Unix, and CLOCK_MONOTONIC. */
};

/* From 1 to `max_batch` frames, in order. The values are those after `shift` and [correction].
 *
 * For `enqueue`, `pixels`, `mask` and `results` are device pointers, and a kernel can take a copy
 * of this struct as its argument. Strides are in bytes. */
struct roicast_batch {
    uint32_t size;
    uint32_t frame_count;
    uint32_t width, height, sample_bytes; /* As in the setup, and so is `mask`. */
    const uint8_t *mask;
    const void *pixels; /* The top left corner of the box, in the first frame. */
    size_t row_stride, frame_stride;
    void *results; /* The first frame's fields. */
    size_t result_stride;
    const struct roicast_stamp *stamps; /* One for each frame, always in host memory. */
    void *cuda_stream;
};

struct roicast_plugin {
    uint32_t size; /* sizeof(struct roicast_plugin) */
    uint32_t abi;  /* ROICAST_PLUGIN_ABI */

    /* [control] Reads the settings, adds at least one field and sets `state`. Returns 0, or what
     * `refuse` returns. */
    int (*create)(struct roicast_setup *setup);

    /* [real-time] Writes each frame's fields. They start as null, or as 0 if unsigned. */
    void (*measure)(void *state, const struct roicast_batch *batch);

    /* [real-time, optional] Queues work on `cuda_stream` that writes every element of each frame's
     * fields, and does not wait for it. roicast brings them back. Returns 0, or an error number
     * such as a cudaError_t, which ends the daemon. */
    int (*enqueue)(void *state, const struct roicast_batch *batch);

    /* [control, optional] Called once if `create` set `state`, even if it then refused. No work of
     * this instance is left on the GPU. */
    void (*destroy)(void *state);
};

extern __attribute__((visibility("default"))) const struct roicast_plugin roicast_plugin;

/* Declares a field, and returns its offset for roicast_result. A field that roicast cannot take
 * makes `create` fail, so the result needs no check. */
static inline size_t roicast_add_field(struct roicast_setup *setup, struct roicast_field_spec field)
{
    field.size = sizeof field;
    return setup->add_field(setup, &field);
}

/* Where a frame's field is to be written. It is aligned to 16 bytes. */
ROICAST_INLINE void *roicast_result(const struct roicast_batch *batch, uint32_t frame, size_t field)
{
    return (char *)batch->results + frame * batch->result_stride + field;
}

/* One value, with `x` and `y` counted from the corner of the box. */
ROICAST_INLINE uint16_t roicast_pixel(const struct roicast_batch *batch, uint32_t frame, uint32_t x,
                                      uint32_t y)
{
    const void *row =
        (const char *)batch->pixels + frame * batch->frame_stride + y * batch->row_stride;
    return batch->sample_bytes == 2 ? ((const uint16_t *)row)[x] : ((const uint8_t *)row)[x];
}

#ifdef __cplusplus
}
#endif

#endif

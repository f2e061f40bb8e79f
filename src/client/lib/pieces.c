#include "client/lib/pieces.h"

#include <stdlib.h>
#include <string.h>

#include "wire/piece.h"

struct place {
    uint32_t offset, size; /* No piece is empty, so a size of 0 has not arrived. */
};

static void release(struct pieces *pieces, struct assembly *assembly)
{
    pieces->held_bytes -= assembly->bytes.size;
    free(assembly->places);
    buffer_free(&assembly->bytes);
    *assembly = (struct assembly){0};
}

void pieces_free(struct pieces *pieces)
{
    for (size_t i = 0; i < PIECES_MOST_MESSAGES; i++)
        release(pieces, &pieces->assemblies[i]);
    buffer_free(&pieces->whole);
}

static struct parcel finish(struct pieces *pieces, uint64_t name, const char *bytes, size_t size,
                            struct error *err)
{
    recent_add(&pieces->finished, name);
    return framing_unwrap(bytes, size, err);
}

/* The oldest of those that are `least_age` or younger. There must be one. */
static struct assembly *oldest(struct pieces *pieces, uint64_t least_age)
{
    struct assembly *found = pieces->assemblies;
    for (size_t i = 1; i < PIECES_MOST_MESSAGES; i++) {
        struct assembly *other = &pieces->assemblies[i];
        if (other->age >= least_age && (found->age < least_age || other->age < found->age))
            found = other;
    }
    return found;
}

/* Its `places` are NULL without memory. */
static struct assembly *find_or_begin(struct pieces *pieces, uint64_t name, uint32_t piece_count)
{
    for (size_t i = 0; i < PIECES_MOST_MESSAGES; i++) {
        if (pieces->assemblies[i].age > 0 && pieces->assemblies[i].name == name)
            return &pieces->assemblies[i];
    }
    struct assembly *assembly = oldest(pieces, 0);
    release(pieces, assembly);
    *assembly = (struct assembly){name, ++pieces->begun_count, piece_count,
                                  .places = calloc(piece_count, sizeof(struct place))};
    return assembly;
}

static struct parcel give_up(struct pieces *pieces, struct assembly *assembly, const char *reason,
                             struct error *err)
{
    release(pieces, assembly);
    error_set(err, "%s", reason);
    return (struct parcel){PARCEL_DAMAGED};
}

static struct parcel join(struct pieces *pieces, struct assembly *assembly, struct error *err)
{
    uint64_t name = assembly->name;
    buffer_clear(&pieces->whole);
    for (size_t i = 0; i < assembly->piece_count; i++)
        buffer_append(&pieces->whole, assembly->bytes.data + assembly->places[i].offset,
                      assembly->places[i].size);
    if (pieces->whole.has_failed)
        return give_up(pieces, assembly, "there is no memory for a message", err);
    release(pieces, assembly);
    return finish(pieces, name, pieces->whole.data, pieces->whole.size, err);
}

static struct parcel keep(struct pieces *pieces, struct assembly *assembly, uint32_t piece,
                          const char *slice, size_t size, struct error *err)
{
    if (assembly->places[piece].size > 0)
        return (struct parcel){PARCEL_NONE};
    while (pieces->held_bytes + size > PIECES_MOST_BYTES) {
        struct assembly *victim = oldest(pieces, 1);
        if (victim == assembly)
            return give_up(pieces, assembly, "unfinished messages pass the limit of 64 MiB", err);
        release(pieces, victim);
    }

    assembly->places[piece] = (struct place){(uint32_t)assembly->bytes.size, (uint32_t)size};
    buffer_append(&assembly->bytes, slice, size);
    if (assembly->bytes.has_failed)
        return give_up(pieces, assembly, "there is no memory for a message", err);
    pieces->held_bytes += size;
    return ++assembly->arrived_count == assembly->piece_count ? join(pieces, assembly, err)
                                                              : (struct parcel){PARCEL_NONE};
}

struct parcel pieces_add(struct pieces *pieces, const char *datagram, size_t size,
                         struct error *err)
{
    struct piece_header header;
    if (size <= sizeof header || memcmp(datagram, "ROIP", sizeof header.magic) != 0)
        return framing_unwrap(datagram, size, err);
    memcpy(&header, datagram, sizeof header);
    if (header.piece >= header.pieces) {
        error_set(err, "a piece's number is beyond its message");
        return (struct parcel){PARCEL_DAMAGED};
    }

    uint64_t name = (uint64_t)header.run << 32 | header.message;
    const char *slice = datagram + sizeof header;
    if (recent_has(&pieces->finished, name))
        return (struct parcel){PARCEL_NONE};
    if (header.pieces == 1)
        return finish(pieces, name, slice, size - sizeof header, err);

    struct assembly *assembly = find_or_begin(pieces, name, header.pieces);
    if (!assembly->places)
        return give_up(pieces, assembly, "there is no memory for a message", err);
    if (assembly->piece_count != header.pieces)
        return give_up(pieces, assembly, "the pieces of a message disagree on their number", err);
    return keep(pieces, assembly, header.piece, slice, size - sizeof header, err);
}

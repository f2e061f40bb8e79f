/* Over UDP a binary message travels in numbered pieces, each behind this header. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { WIRE_MAX_DATAGRAM_BYTES = 65507, WIRE_MAX_PIECES = 65535 };

struct piece_header {
    char magic[4];
    uint32_t run, message;
    uint16_t piece, pieces;
};
_Static_assert(sizeof(struct piece_header) == 16, "the header has no padding");

static inline struct piece_header piece_header_make(uint32_t run, uint32_t message, size_t piece,
                                                    size_t pieces)
{
    return (struct piece_header){
        {'R', 'O', 'I', 'P'}, run, message, (uint16_t)piece, (uint16_t)pieces};
}

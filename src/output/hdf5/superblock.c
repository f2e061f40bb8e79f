#include "output/hdf5/superblock.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "imageio/recording_reader.h"

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

/* Jenkins's lookup3 hash, which the specification names, of the 11 words before the checksum. */
static uint32_t checksum_of(const struct superblock *block)
{
    enum { BYTES = offsetof(struct superblock, checksum), ROUNDS = 4 };
    static const uint8_t mixing[] = {4, 6, 8, 16, 19, 4}, ending[] = {14, 11, 25, 16, 4, 14, 24};
    uint32_t words[3 * ROUNDS] = {0}, state[3];
    memcpy(words, block, BYTES);
    state[0] = state[1] = state[2] = 0xdeadbeef + BYTES;
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < 3; i++)
            state[i] += words[3 * round + i];
        for (size_t i = 0; round + 1 < ROUNDS && i < COUNT_OF(mixing); i++) {
            uint32_t *changed = &state[i % 3], *before = &state[(i + 2) % 3];
            *changed = (*changed - *before) ^ rotate(*before, mixing[i]);
            *before += state[(i + 1) % 3];
        }
    }
    for (size_t i = 0; i < COUNT_OF(ending); i++) {
        uint32_t *changed = &state[(i + 2) % 3], before = state[(i + 1) % 3];
        *changed = (*changed ^ before) - rotate(before, ending[i]);
    }
    return state[2];
}

bool superblock_is_left_open(int fd, struct superblock *block)
{
    return pread(fd, block, sizeof *block, 0) == sizeof *block &&
           memcmp(block->signature, HDF5_MAGIC, sizeof block->signature) == 0 &&
           block->version == 3 && block->open_flags != 0 && block->checksum == checksum_of(block);
}

/* The last chunk may have been written only in part. A file at its size limit cannot grow for that,
 * but then the chunk has no row that counts. */
bool superblock_mark_closed(int fd, struct superblock *block)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    uint64_t end = MAX(block->end_address, (uint64_t)status.st_size + HDF5_CHUNK_BYTES);
    block->end_address = ftruncate(fd, (off_t)end) == 0 ? end : (uint64_t)status.st_size;
    block->open_flags = 0;
    block->checksum = checksum_of(block);
    return pwrite(fd, block, sizeof *block, 0) == sizeof *block;
}

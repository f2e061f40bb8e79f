#include "source/file/results_file.h"

#include <string.h>

#define MARK "\xef\xbb\xbf" /* An editor's byte-order mark. */

static const struct {
    const char *start, *encoding;
} kinds[] = {
    {"{\"type\":\"", "JSON"}, {MARK "{\"type\":\"", "JSON"}, {"ROIC\1\1", "binary"},
    {"ROIC\1\2", "binary"},   {"seq,time_", "CSV"},          {MARK "seq,time_", "CSV"},
};

bool results_file_refuse(const uint8_t *bytes, size_t count, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        size_t length = strlen(kinds[i].start);
        if (count >= length && memcmp(bytes, kinds[i].start, length) == 0)
            return error_set_config(
                err,
                "this file holds roicast's results in %s, and no frames; read it with %s. To "
                "measure a run again, record it with type = hdf5 and frames = yes, or save clips",
                kinds[i].encoding,
                kinds[i].encoding[0] == 'C' ? "pandas or a spreadsheet"
                                            : "roicastctl dump, or roicast.open in Python");
    }
    return true;
}

/* The pipeline that decodes a video file. */
#pragma once

#include "source/gstreamer/receiver.h"

/* In place of receiver_build. */
MUST_USE bool film_build(struct receiver *receiver, const char *path, struct error *err);

/* At the end: logs it if the frames stop well before the length that the file states. */
void film_check_length(const struct receiver *receiver, const char *path);

/* By its length and rate. 0 if either is unknown. */
uint64_t film_count_frames(const struct receiver *receiver, double fps);

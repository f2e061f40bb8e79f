/* A camera's GenICam features: finding, describing, reading and setting them.
 *
 * Threads: as for the device's `camera`. Every call but the first three may block. */
#pragma once

#include "base/buffer.h"
#include "source/controls.h"
#include "source/genicam/device.h"

/* Fills the device's `features` and `listed`. */
void features_index(struct device *device);

/* In any case. ExposureTime also finds ExposureTimeAbs, as older cameras call it, and so on. On
 * NULL, `err` suggests another name. */
ArvGcFeatureNode *feature_find(const struct device *device, const char *name, struct error *err);

enum control_type feature_type(ArvGcFeatureNode *feature);

/* Fills all but `id`. False, with or without `error`, if this camera does not have the feature. */
bool feature_describe(ArvGcFeatureNode *feature, struct control_info *info, GError **error);

/* Replaces `item` with the next that can be chosen now, or returns false. Start from all zeros. */
bool feature_next_item(ArvGcFeatureNode *menu, struct control_menu_item *item, GError **error);

/* Appends what the feature takes, such as "10 to 1000 us". */
void feature_print_offer(ArvGcFeatureNode *feature, const struct control_info *info,
                         struct buffer *out);

/* The value as text for feature_set, with a menu's item as its number. For g_free; NULL if it
 * cannot be read. */
char *feature_read(ArvGcFeatureNode *feature, GError **error);

/* Takes `text` as a line of [controls] gives it, or NULL for the feature's default. GenICam has no
 * defaults, so that is the value that the feature had before this program first set it. */
enum source_result feature_set(struct device *device, ArvGcFeatureNode *feature, const char *text,
                               struct error *err);

/* Finds the feature, and sets it. */
enum source_result feature_set_named(struct device *device, const char *name, const char *text,
                                     struct error *err);

/* Reads whether frames wait for a trigger into the device's `is_triggered`. */
void features_note_trigger(struct device *device);

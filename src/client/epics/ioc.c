#include "client/epics/ioc.h"

#define USE_TYPED_RSET
#include <alarm.h>
#include <asDbLib.h>
#include <dbAccess.h>
#include <dbStaticLib.h>
#include <devSup.h>
#include <errno.h>
#include <ifaddrs.h>
#include <iocInit.h>
#include <iocshRegisterCommon.h>
#include <net/if.h>
#include <recGbl.h>
#include <recSup.h>
#include <registryDeviceSupport.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "client/ctl/text.h"
#include "client/epics/names.h"

enum { MOST_PVS = 20000, UNIT_BYTES = 16, ORIGIN_BYTES = 160 };

/* A client's write is asynchronous: the record stays active until the daemon has answered. */
enum write_state {
    WRITE_NONE,
    WRITE_WAITING,
    WRITE_TAKEN,
    WRITE_COMING, /* One came while the record was active. EPICS is about to process it. */
};

struct pv {
    char origin[ORIGIN_BYTES]; /* What it serves, in words. */
    enum pv_type type;
    size_t length;
    bool is_state, needs_no_conversion;
    void (*on_write)(void);
    char unit[UNIT_BYTES];
    dbCommon *record;
    DBADDR value, unit_field;

    /* Under the record's lock. */
    enum pv_alarm alarm;
    bool is_being_set;
    char state[PV_TEXT_BYTES];
    enum write_state write;
    double written[PV_MOST_WRITTEN];
    long written_count;

    struct pv *next;
};

static const struct {
    const char *record, *element;
    short request;
    size_t bytes;
} types[] = {
    [PV_DOUBLE] = {"ai", "DOUBLE", DBR_DOUBLE, 8},
    [PV_INT64] = {"int64in", "INT64", DBR_INT64, 8},
    [PV_INT32] = {"int64in", "LONG", DBR_LONG, 4},
    [PV_UINT16] = {"int64in", "USHORT", DBR_USHORT, 2},
    [PV_UINT8] = {"int64in", "UCHAR", DBR_UCHAR, 1},
    [PV_TEXT] = {"stringin", "STRING", DBR_STRING, PV_TEXT_BYTES},
};

static const struct {
    epicsEnum16 status, severity;
} alarms[] = {
    [PV_GOOD] = {NO_ALARM, NO_ALARM},
    [PV_RAISED] = {STATE_ALARM, MAJOR_ALARM},
    [PV_REFUSED] = {WRITE_ALARM, MAJOR_ALARM},
    [PV_NULL] = {UDF_ALARM, INVALID_ALARM},
    [PV_STALLED] = {TIMEOUT_ALARM, INVALID_ALARM},
    [PV_AWAY] = {COMM_ALARM, INVALID_ALARM},
    [PV_REMOVED] = {DISABLE_ALARM, INVALID_ALARM},
};

/* EPICS has one database for a process. */
static struct {
    const char *prefix;
    struct pv *first;
    size_t count;
    bool is_started;
    atomic_bool is_outdated;
} ioc;

/* The device support of every record. It sets the alarm whoever had the record processed, so that
 * a client cannot make an old value good. */
static long on_process(dbCommon *record)
{
    struct pv *pv = record->dpvt;
    if (pv->on_write && !pv->is_being_set) {
        pv->written_count = PV_MOST_WRITTEN;
        if (dbGet(&pv->value, DBR_DOUBLE, pv->written, NULL, &pv->written_count, NULL) != 0)
            pv->written_count = 0;
        pv->write = WRITE_WAITING;
        record->pact = TRUE;
        pv->on_write();
    } else if (pv->alarm != PV_GOOD) {
        recGblSetSevr(record, alarms[pv->alarm].status, alarms[pv->alarm].severity);
    }
    return pv->needs_no_conversion ? 2 : 0;
}

static const struct {
    dset common;
    long (*read_or_write)(dbCommon *record);
    void *convert;
} device_support = {{.number = 6}, on_process};

#define DEVICE(record) "device(" record ", CONSTANT, devRoicast, \"roicast\")\n"
static char devices[] =
    DEVICE("ai") DEVICE("ao") DEVICE("int64in") DEVICE("stringin") DEVICE("waveform");

/* Level 0 is a record's value. The fields that configure it are never writable. */
static const char access_rules[] = "ASG(DEFAULT) { RULE(1, READ) }\n"
                                   "ASG(WRITABLE) { RULE(1, READ) RULE(0, WRITE) }\n";

bool ioc_open(const char *prefix, struct error *err)
{
    ioc.prefix = prefix;
    if (dbLoadDatabase("softIocPVA.dbd", EPICS_DBD_FOLDER, NULL) != 0 ||
        registerAllRecordDeviceDrivers(pdbbase) != 0)
        return error_set(err, "cannot load %s/softIocPVA.dbd; is EPICS base still there?",
                         EPICS_DBD_FOLDER);
    FILE *text = fmemopen(devices, strlen(devices), "r"); /* EPICS closes it. */
    return (text && dbReadDatabaseFP(&pdbbase, text, NULL, NULL) == 0 &&
            registryDeviceSupportAdd("devRoicast", &device_support.common)) ||
           error_set(err, "EPICS base refuses the device support");
}

static bool find_field(const struct pv *pv, const char *field, DBADDR *address)
{
    char name[NAME_MOST_BYTES + 8];
    snprintf(name, sizeof name, "%s.%s", pv->record->name, field);
    return dbNameToAddr(name, address) == 0;
}

/* The pvAccess server aborts if it is to serve every interface and there is only loopback. */
static void fall_back_to_loopback(void)
{
    static const char variable[] = "EPICS_PVAS_INTF_ADDR_LIST";
    struct ifaddrs *interfaces;
    if (getenv(variable) || getifaddrs(&interfaces) != 0)
        return;
    const struct ifaddrs *at = interfaces;
    while (at && !(at->ifa_addr && at->ifa_addr->sa_family == AF_INET &&
                   (at->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP))
        at = at->ifa_next;
    if (!at) {
        text_warn("no network is up, so pvAccess stays on loopback until this is started again");
        setenv(variable, "127.0.0.1", 1);
    }
    freeifaddrs(interfaces);
}

bool ioc_start(struct error *err)
{
    fall_back_to_loopback();
    /* iocInit takes the access rules only from a file. */
    int ends[2];
    if (pipe(ends) != 0 || write(ends[1], access_rules, strlen(access_rules)) < 0)
        return error_set_errno(err, errno, "cannot pass the access rules to EPICS");
    close(ends[1]);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    bool is_built = asSetFilename(path) == 0 && iocBuild() == 0;
    close(ends[0]);
    for (struct pv *pv = ioc.first; is_built && pv; pv = pv->next)
        is_built = find_field(pv, "VAL", &pv->value) &&
                   (pv->type == PV_TEXT || find_field(pv, "EGU", &pv->unit_field));
    if (!is_built || iocRun() != 0)
        return error_set(err, "EPICS could not start; its reason is above");
    ioc.is_started = true;
    text_warn("serving %zu PVs under %s", ioc.count, ioc.prefix);
    return true;
}

bool ioc_is_outdated(void)
{
    return ioc.is_outdated;
}

/* As much as fits, in whole characters. */
static void copy_unit(char unit[UNIT_BYTES], const char *text)
{
    size_t length = strnlen(text, UNIT_BYTES - 1);
    while (length > 0 && (text[length] & 0xC0) == 0x80)
        length--;
    memset(unit, 0, UNIT_BYTES);
    memcpy(unit, text, length);
}

static bool put(DBENTRY *entry, const char *field, const char *text)
{
    return dbFindField(entry, field) == 0 && dbPutString(entry, text) == 0;
}

static bool create_record(struct pv *pv, const char *name)
{
    const char *type = pv->length ? "waveform" : pv->on_write ? "ao" : types[pv->type].record;
    char length[24];
    snprintf(length, sizeof length, "%zu", pv->length);
    pv->needs_no_conversion = strcmp(type, "ai") == 0;

    DBENTRY entry;
    dbInitEntry(pdbbase, &entry);
    bool is_made = dbFindRecordType(&entry, type) == 0 && dbCreateRecord(&entry, name) == 0 &&
                   put(&entry, "DTYP", "roicast") && put(&entry, "TSE", "-2") &&
                   (!pv->on_write || put(&entry, "ASG", "WRITABLE")) &&
                   (pv->type != PV_DOUBLE || put(&entry, "PREC", "4"));
    if (is_made && pv->length)
        is_made = put(&entry, "FTVL", types[pv->type].element) && put(&entry, "NELM", length);
    else if (is_made && pv->type != PV_TEXT) /* A monitor gets equal values too. */
        is_made = put(&entry, "MDEL", "-1") && put(&entry, "ADEL", "-1");
    if (is_made) {
        pv->record = entry.precnode->precord;
        pv->record->dpvt = pv;
        /* dbPutString would warn of a unit that looks like a macro. */
        if (dbFindField(&entry, "EGU") == 0)
            memcpy(entry.pfield, pv->unit, UNIT_BYTES);
    }
    dbFinishEntry(&entry);
    return is_made;
}

static struct pv *find(const char *name)
{
    DBENTRY entry;
    dbInitEntry(pdbbase, &entry);
    dbCommon *record = dbFindRecord(&entry, name) == 0 ? entry.precnode->precord : NULL;
    dbFinishEntry(&entry);
    return record ? record->dpvt : NULL;
}

static bool can_serve(const struct pv *pv, const struct pv *wanted)
{
    return pv && strcmp(pv->origin, wanted->origin) == 0 && pv->type == wanted->type &&
           pv->on_write == wanted->on_write && !pv->length == !wanted->length &&
           pv->length >= wanted->length;
}

bool pv_declare(struct pv **pv, const struct pv_description *description, struct error *err)
{
    struct pv wanted = {.type = description->type,
                        .length = description->length,
                        .is_state = description->is_state,
                        .on_write = description->on_write,
                        .alarm = PV_NULL};
    char plain[ORIGIN_BYTES - 32];
    const char *group = description->group;
    snprintf(plain, sizeof plain, "%s%s%s", group ? group : "", group ? ":" : "",
             description->name);
    snprintf(wanted.origin, sizeof wanted.origin, "the %s '%s'", description->role, plain);
    copy_unit(wanted.unit, description->unit ? description->unit : "");
    struct pv_name name = name_map(ioc.prefix, plain);

    *pv = find(name.text);
    if (ioc.is_started) {
        if (!can_serve(*pv, &wanted)) {
            *pv = NULL;
            ioc.is_outdated = true;
        } else if (strcmp((*pv)->unit, wanted.unit) != 0) {
            char text[PV_TEXT_BYTES] = "";
            memcpy(text, memcpy((*pv)->unit, wanted.unit, UNIT_BYTES), UNIT_BYTES);
            dbPutField(&(*pv)->unit_field, DBR_STRING, text, 1);
        }
        return true;
    }
    if (*pv)
        return error_set_config(err,
                                "%s and %s would both be the PV %s; rename one, or leave it out "
                                "with --rois or --fields",
                                (*pv)->origin, wanted.origin, name.text);
    if (ioc.count == MOST_PVS)
        return error_set_config(
            err, "there would be more than %d PVs; choose some with --rois or --fields", MOST_PVS);
    if (!(*pv = memory_new(1, sizeof **pv, "a PV", err)))
        return false;
    **pv = wanted;
    (*pv)->next = ioc.first;
    ioc.first = *pv;
    ioc.count++;
    if (strcmp(name.text + strlen(ioc.prefix), plain) != 0)
        text_warn("%s is the PV %s", wanted.origin, name.text);
    return create_record(*pv, name.text) || error_set(err, "EPICS refuses the PV %s", name.text);
}

/* EPICS counts from 1990, and has no earlier time. */
static epicsTimeStamp stamp_of(int64_t time_us)
{
    int64_t unix_ns = time_us > 0 ? MIN(time_us, INT64_MAX / NS_PER_US) * NS_PER_US
                                  : clock_to_unix_ns(clock_now_ns());
    int64_t ns = MAX(unix_ns - POSIX_TIME_AT_EPICS_EPOCH * NS_PER_S, 0);
    return (epicsTimeStamp){(epicsUInt32)(ns / NS_PER_S), (epicsUInt32)(ns % NS_PER_S)};
}

static bool is_news(const struct pv *pv, const struct pv_value *value)
{
    size_t bytes = value->count * types[value->type].bytes;
    return value->alarm != pv->alarm ||
           (value->data && (!pv->is_state || memcmp(pv->state, value->data, bytes) != 0));
}

void pv_set(struct pv *pv, struct pv_value value)
{
    if (!pv)
        return;
    dbCommon *record = pv->record;
    dbScanLock(record);
    if (pv->write == WRITE_TAKEN || (pv->write == WRITE_NONE && is_news(pv, &value))) {
        pv->write = pv->write == WRITE_TAKEN && record->rpro ? WRITE_COMING : WRITE_NONE;
        if (value.data && pv->is_state)
            memcpy(pv->state, value.data, value.count * types[value.type].bytes);
        if (value.data && pv->write == WRITE_NONE)
            dbPut(&pv->value, types[value.type].request, value.data, (long)value.count);
        pv->alarm = value.alarm;
        record->nsev = record->nsta = NO_ALARM; /* A written NaN has left its alarm. */
        record->time = stamp_of(value.time_us);
        pv->is_being_set = true;
        record->rset->process(record);
        pv->is_being_set = false;
    }
    dbScanUnlock(record);
}

void pv_set_alarm(struct pv *pv, enum pv_alarm alarm)
{
    pv_set(pv, (struct pv_value){.alarm = alarm});
}

bool pv_take_write(struct pv *pv, double values[PV_MOST_WRITTEN], size_t *count)
{
    if (!pv)
        return false;
    dbScanLock(pv->record);
    bool is_waiting = pv->write == WRITE_WAITING;
    if (is_waiting) {
        pv->write = WRITE_TAKEN;
        memcpy(values, pv->written, sizeof pv->written);
        *count = (size_t)pv->written_count;
    }
    dbScanUnlock(pv->record);
    return is_waiting;
}

#include "output/mqtt_session.h"

#include <errno.h>
#include <mosquitto.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/thread.h"
#include "base/wake.h"
#include "output/mqtt_login.h"

#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (15 * NS_PER_S) /* A connection that lasts this long resets the pause. */
#define CONNECT_NS (5 * NS_PER_S)        /* For each of the broker's addresses. */
#define ANSWER_NS (10 * NS_PER_S)
#define STOP_NS (500 * NS_PER_MS)

/* The library's connect() has no time-out but a signal. Its other way of connecting does not wait,
 * but tries only a name's first address. */
enum { INTERRUPT = SIGURG };

enum { KEEPALIVE_S = 15, NO_ANSWER = -1 };

enum job_state { JOB_IDLE, JOB_BUSY, JOB_DONE };

struct mqtt_session {
    const struct output_settings *settings;
    char topic[MQTT_TOPIC_BYTES], client_id[MQTT_CLIENT_ID_BYTES];
    struct thread thread;
    struct wake work, done;
    atomic_bool should_stop, has_tried, has_ended;
    _Atomic uint64_t connection;
    _Atomic int64_t interrupt_ns; /* 0 unless it is inside mosquitto_connect. */
    _Atomic enum job_state state;
    struct mqtt_job job;

    /* The thread's own. */
    struct mosquitto *client;
    uint64_t connection_count;
    int64_t lasted_ns;   /* The last connection. */
    int answer;          /* To its login. */
    char complaint[200]; /* The library's first on this connection. */
    bool is_published;   /* The job is with the library. */
    int ids[MQTT_JOB_POSTS];
    bool is_taken[MQTT_JOB_POSTS];
};

static void on_answer(struct mosquitto *client, void *session, int answer)
{
    (void)client;
    ((struct mqtt_session *)session)->answer = answer;
}

static void on_taken(struct mosquitto *client, void *argument, int id)
{
    (void)client;
    struct mqtt_session *session = argument;
    struct mqtt_job *job = &session->job;
    if (!session->is_published)
        return;
    for (size_t i = job->delivered; i < job->count; i++)
        session->is_taken[i] = session->is_taken[i] || session->ids[i] == id;
    while (job->delivered < job->count && session->is_taken[job->delivered])
        job->delivered++;
}

/* Only its log says what was wrong with a certificate. */
static void on_log(struct mosquitto *client, void *argument, int level, const char *text)
{
    (void)client;
    struct mqtt_session *session = argument;
    if (level == MOSQ_LOG_ERR && !session->complaint[0])
        snprintf(session->complaint, sizeof session->complaint, "%s", text);
}

static bool succeeds(const struct mqtt_session *session, int result, struct error *err)
{
    if (result == MOSQ_ERR_SUCCESS)
        return true;
    if (session->answer > 0)
        return error_set(err, "%s%s", mosquitto_connack_string(session->answer),
                         session->answer >= 4 ? " Check username and password_file" : "");
    if (session->complaint[0])
        return error_set(err, "%s%s", session->complaint,
                         session->settings->ca_file
                             ? "; the port must speak TLS, with a certificate that ca_file signs "
                               "for this host's name"
                             : "");
    if (result == MOSQ_ERR_CONN_LOST && session->answer == NO_ANSWER && !session->settings->ca_file)
        return error_set(err, "it hangs up before it answers; if the port speaks TLS, set ca_file");
    if (result == MOSQ_ERR_EAI)
        return error_set(err, "its name cannot be looked up");
    return error_set(err, "%s",
                     result != MOSQ_ERR_ERRNO ? mosquitto_strerror(result)
                                              : strerror(errno == EINTR ? ETIMEDOUT : errno));
}

/* The files are read for each connection, so they can be replaced without a restart. */
static bool prepare(struct mqtt_session *session, struct error *err)
{
    const struct output_settings *settings = session->settings;
    struct mosquitto *client = session->client = mosquitto_new(session->client_id, true, session);
    if (!client)
        return error_set_errno(err, errno, "cannot make a client");
    mosquitto_connect_callback_set(client, on_answer);
    mosquitto_publish_callback_set(client, on_taken);
    mosquitto_log_callback_set(client, on_log);
    mosquitto_opts_set(client, MOSQ_OPT_PROTOCOL_VERSION, &(int){MQTT_PROTOCOL_V311});

    char will[MQTT_TOPIC_BYTES + sizeof "/online"];
    snprintf(will, sizeof will, "%s/online", session->topic);
    struct buffer password = {0};
    bool is_prepared =
        succeeds(session, mosquitto_will_set(client, will, sizeof "false" - 1, "false", 1, true),
                 err) &&
        mqtt_read_password(settings, &password, err) &&
        succeeds(session, mosquitto_username_pw_set(client, settings->username, password.data),
                 err);
    buffer_free(&password);
    return is_prepared && (!settings->ca_file ||
                           mosquitto_tls_set(client, settings->ca_file, NULL, NULL, NULL, NULL) ==
                               MOSQ_ERR_SUCCESS ||
                           error_set(err, "cannot use %s", settings->ca_file));
}

/* In place of mosquitto_loop, whose select() takes no descriptor past 1,023. */
static bool exchange(struct mqtt_session *session, int timeout_ms, struct error *err)
{
    struct mosquitto *client = session->client;
    bool writes = session->is_published && mosquitto_want_write(client);
    struct pollfd fds[] = {{session->work.fd, POLLIN},
                           {mosquitto_socket(client), (short)(POLLIN | (writes ? POLLOUT : 0))}};
    if (poll(fds, COUNT_OF(fds), timeout_ms) > 0 && fds[0].revents)
        wake_clear(&session->work);
    return succeeds(session, mosquitto_loop_read(client, 1), err) &&
           succeeds(session, mosquitto_loop_write(client, 1), err) &&
           ((mosquitto_loop_misc(client) == MOSQ_ERR_SUCCESS && mosquitto_socket(client) >= 0) ||
            error_set(err, "it has stopped answering"));
}

static bool log_in(struct mqtt_session *session, struct error *err)
{
    const struct address *address = &session->settings->address;
    session->interrupt_ns = clock_now_ns() + CONNECT_NS;
    bool is_open = succeeds(session,
                            mosquitto_connect(session->client, address->host,
                                              (int)strtol(address->port, NULL, 10), KEEPALIVE_S),
                            err);
    session->interrupt_ns = 0;
    if (!is_open)
        return false;
    setsockopt(mosquitto_socket(session->client), IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    for (int64_t deadline_ns = clock_now_ns() + ANSWER_NS; session->answer != 0;) {
        if (session->should_stop || clock_now_ns() >= deadline_ns)
            return error_set(err, "it does not answer as an MQTT broker");
        if (!exchange(session, 100, err))
            return false;
    }
    return true;
}

static bool publish(struct mqtt_session *session, struct error *err)
{
    memset(session->ids, 0, sizeof session->ids);
    memset(session->is_taken, 0, sizeof session->is_taken);
    session->is_published = true;
    for (size_t i = 0; i < session->job.count; i++) {
        const struct mqtt_post *post = &session->job.posts[i];
        char topic[MQTT_TOPIC_BYTES + sizeof post->subtopic];
        snprintf(topic, sizeof topic, "%s/%s", session->topic, post->subtopic);
        if (!succeeds(session,
                      mosquitto_publish(session->client, &session->ids[i], topic, (int)post->size,
                                        post->payload, (int)post->qos, post->is_retained),
                      err))
            return false;
    }
    return true;
}

static void hand_back(struct mqtt_session *session)
{
    session->is_published = false;
    if (session->state == JOB_BUSY)
        session->state = JOB_DONE;
    wake_signal(&session->done);
}

/* True when it is to end. */
static bool serve(struct mqtt_session *session, struct error *err)
{
    const struct mqtt_job *job = &session->job;
    while (!session->should_stop) {
        if (session->state == JOB_BUSY && !session->is_published) {
            if (job->connection != session->connection)
                hand_back(session);
            else if (!publish(session, err))
                return false;
        }
        if (session->is_published && job->delivered == job->count) {
            if (job->is_last) {
                mosquitto_disconnect(session->client);
                break;
            }
            hand_back(session);
        }
        if (!exchange(session, 1000, err))
            return false;
    }
    return true;
}

/* One connection, from the attempt to its end. True if there is to be no other. */
static bool connect_once(struct mqtt_session *session, struct error *reported)
{
    const struct output_settings *settings = session->settings;
    struct error err;
    session->answer = NO_ANSWER;
    session->complaint[0] = '\0';
    bool is_up = prepare(session, &err) && log_in(session, &err), is_over = session->should_stop;
    int64_t since_ns = clock_now_ns();
    if (is_up) {
        log_info("output %s: connected to the broker at %s, under the topic %s", settings->name,
                 settings->address.text, session->topic);
        reported->text[0] = '\0';
        session->connection = ++session->connection_count;
        session->has_tried = true;
        wake_signal(&session->done);
        is_over = serve(session, &err);
    }
    session->lasted_ns = clock_now_ns() - since_ns;
    if (!is_over && strcmp(err.text, reported->text) != 0) {
        *reported = err;
        int length = (int)strlen(err.text);
        log_warning("output %s: %s the broker at %s: %.*s; trying again", settings->name,
                    is_up ? "lost" : "cannot reach", settings->address.text,
                    length - (length > 0 && err.text[length - 1] == '.'), err.text);
    }
    mosquitto_destroy(session->client);
    session->connection = 0;
    session->has_tried = true;
    hand_back(session);
    return is_over;
}

static void run_session(void *argument)
{
    struct mqtt_session *session = argument;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, INTERRUPT);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);

    struct error reported = {0};
    uint64_t seed = (uint64_t)clock_now_ns();
    int64_t pause_ns = FIRST_PAUSE_NS;
    while (!session->should_stop && !connect_once(session, &reported)) {
        if (session->lasted_ns >= LONGEST_PAUSE_NS)
            pause_ns = FIRST_PAUSE_NS;
        /* From half of it to all, so that a fleet does not come back in one rush. */
        int64_t until_ns =
            clock_now_ns() + pause_ns - (int64_t)(random_next(&seed) % (uint64_t)(pause_ns / 2));
        while (!session->should_stop && clock_now_ns() < until_ns) {
            wake_wait(&session->work, -1, until_ns);
            hand_back(session);
        }
        pause_ns = MIN(pause_ns * 2, LONGEST_PAUSE_NS);
    }
    session->has_ended = true;
    hand_back(session);
}

static void on_interrupt(int number)
{
    (void)number;
}

struct mqtt_session *mqtt_session_create(const struct output_settings *settings, const char *topic,
                                         struct error *err)
{
    static bool is_library_ready;
    if (!is_library_ready)
        mosquitto_lib_init();
    is_library_ready = true;
    sigaction(INTERRUPT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);

    struct mqtt_session *session = memory_new(1, sizeof *session, "an MQTT output", err);
    if (!session)
        return NULL;
    session->settings = settings;
    snprintf(session->topic, sizeof session->topic, "%s", topic);
    mqtt_choose_client_id(topic, session->client_id);
    if (wake_open(&session->work, err) && wake_open(&session->done, err) &&
        thread_start(&session->thread, "mqtt", THREAD_BACKGROUND, run_session, session, err))
        return session;
    bool is_destroyed = mqtt_session_destroy(session);
    (void)is_destroyed; /* There is no thread. */
    return NULL;
}

bool mqtt_session_destroy(struct mqtt_session *session)
{
    if (!session)
        return true;
    session->should_stop = true;
    int64_t deadline_ns = clock_now_ns() + STOP_NS;
    while (session->thread.is_started && !session->has_ended) {
        if (clock_now_ns() >= deadline_ns)
            return false;
        wake_signal(&session->work);
        if (session->interrupt_ns > 0)
            pthread_kill(session->thread.id, INTERRUPT);
        wake_wait(&session->done, -1, clock_now_ns() + 10 * NS_PER_MS);
    }
    thread_join(&session->thread);
    wake_close(&session->work);
    wake_close(&session->done);
    free(session);
    return true;
}

int mqtt_session_fd(const struct mqtt_session *session)
{
    return session->done.fd;
}

uint64_t mqtt_session_connection(const struct mqtt_session *session)
{
    return session->connection;
}

bool mqtt_session_has_tried(const struct mqtt_session *session)
{
    return session->has_tried;
}

void mqtt_session_tick(struct mqtt_session *session)
{
    int64_t due_ns = session->interrupt_ns, now_ns = clock_now_ns();
    if (due_ns > 0 && now_ns >= due_ns &&
        atomic_compare_exchange_strong(&session->interrupt_ns, &due_ns, now_ns + CONNECT_NS))
        pthread_kill(session->thread.id, INTERRUPT);
}

struct mqtt_job *mqtt_session_idle_job(struct mqtt_session *session)
{
    return session->state == JOB_IDLE ? &session->job : NULL;
}

void mqtt_session_start(struct mqtt_session *session)
{
    session->job.delivered = 0;
    session->state = JOB_BUSY;
    wake_signal(&session->work);
}

const struct mqtt_job *mqtt_session_collect(struct mqtt_session *session)
{
    wake_clear(&session->done);
    if (session->state != JOB_DONE)
        return NULL;
    session->state = JOB_IDLE;
    return &session->job;
}

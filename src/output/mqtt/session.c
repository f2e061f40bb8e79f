#include "output/mqtt/session.h"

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

#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (15 * NS_PER_S) /* A connection that lasts this long resets the pause. */
#define CONNECT_NS (5 * NS_PER_S)        /* For each of the broker's addresses. */
#define ANSWER_NS (10 * NS_PER_S)
#define STOP_NS (500 * NS_PER_MS)

/* mosquitto_connect has no timeout, so this signal interrupts it. mosquitto_connect_async would not
 * block, but it tries only the first address of a name. */
enum { INTERRUPT = SIGURG };

enum { KEEPALIVE_S = 15, NO_ANSWER = -1 };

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
    if (session->published == 0)
        return;
    for (size_t i = job->delivered; i < session->published; i++)
        session->is_taken[i] = session->is_taken[i] || session->ids[i] == id;
    while (job->delivered < session->published && session->is_taken[job->delivered])
        job->delivered++;
    if (session->is_probing && job->delivered == session->published) {
        session->carried_bytes = job->messages[job->delivered - 1].size;
        session->is_probing = false;
    }
}

/* Only the library's log says what was wrong with a certificate. */
static void on_log(struct mosquitto *client, void *argument, int level, const char *text)
{
    (void)client;
    struct mqtt_session *session = argument;
    if (level == MOSQ_LOG_ERR && !session->library_error[0])
        snprintf(session->library_error, sizeof session->library_error, "%s", text);
}

static bool succeeds(const struct mqtt_session *session, int result, struct error *err)
{
    if (result == MOSQ_ERR_SUCCESS)
        return true;
    if (session->answer > 0)
        return error_set(err, "%s%s", mosquitto_connack_string(session->answer),
                         session->answer >= 4 ? " Check username and password_file" : "");
    if (session->library_error[0])
        return error_set(err, "%s%s", session->library_error,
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
    const struct mqtt_settings *settings = session->settings;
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
    bool writes = session->published > 0 && mosquitto_want_write(client);
    struct pollfd fds[] = {{session->worker.work.fd, POLLIN},
                           {mosquitto_socket(client), (short)(POLLIN | (writes ? POLLOUT : 0))}};
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * NS_PER_MS};
    if (ppoll(fds, COUNT_OF(fds), &timeout, NULL) > 0 && fds[0].revents)
        wake_clear(&session->worker.work);
    return succeeds(session, mosquitto_loop_read(client, 1), err) &&
           succeeds(session, mosquitto_loop_write(client, 1), err) &&
           ((mosquitto_loop_misc(client) == MOSQ_ERR_SUCCESS && mosquitto_socket(client) >= 0) ||
            error_set(err, "it has stopped answering"));
}

/* libmosquitto 1.4 resumes a TLS handshake only in mosquitto_loop. That refuses a descriptor past
 * 1,023, and later releases can do without it. */
static bool await_answer(struct mqtt_session *session, struct error *err)
{
    enum { WAIT_MS = 100 };
    int result =
        session->settings->ca_file ? mosquitto_loop(session->client, WAIT_MS, 1) : MOSQ_ERR_INVAL;
    return result == MOSQ_ERR_INVAL ? exchange(session, WAIT_MS, err)
                                    : succeeds(session, result, err);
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
        if (session->worker.should_stop || clock_now_ns() >= deadline_ns)
            return error_set(err, "it does not answer as an MQTT broker");
        if (!await_answer(session, err))
            return false;
    }
    return true;
}

/* Gives the library the job's next messages. A size probe is published alone. */
static bool publish(struct mqtt_session *session, struct error *err)
{
    const struct mqtt_job *job = &session->job;
    while (session->published < job->count && !session->is_probing) {
        size_t i = session->published;
        const struct mqtt_message *message = &job->messages[i];
        bool is_probe = message->may_be_too_large && message->size > session->carried_bytes;
        if (is_probe && job->delivered < i)
            break;

        char topic[MQTT_TOPIC_BYTES + sizeof message->subtopic];
        snprintf(topic, sizeof topic, "%s/%s", session->topic, message->subtopic);
        session->published++;
        session->is_probing = is_probe;
        session->is_taken[i] = false;
        int qos = (int)MAX(message->qos, is_probe ? 1 : 0);
        if (!succeeds(session,
                      mosquitto_publish(session->client, &session->ids[i], topic,
                                        (int)message->size, message->payload, qos,
                                        message->is_retained),
                      err))
            return false;
    }
    return true;
}

static void finish_job(struct mqtt_session *session)
{
    session->published = 0;
    session->is_probing = false;
    async_worker_finish(&session->worker);
}

/* Publishes jobs. True if the session is to end, and false if the connection is lost. */
static bool serve(struct mqtt_session *session, struct error *err)
{
    const struct mqtt_job *job = &session->job;
    while (!session->worker.should_stop) {
        if (session->worker.has_job && job->connection != session->connection) {
            finish_job(session);
        } else if (session->worker.has_job) {
            if (!publish(session, err))
                return false;
            if (job->delivered == job->count && job->is_last) {
                mosquitto_disconnect(session->client);
                break;
            }
            if (job->delivered == job->count)
                finish_job(session);
        }
        if (!exchange(session, 1000, err))
            return false;
    }
    return true;
}

/* A broker ends a connection when another comes with the same client ID, and does not say why. */
static void log_loss(struct mqtt_session *session, bool was_up, const struct error *err)
{
    char detail[MQTT_TOPIC_BYTES + 200] = "";
    if (session->is_probing) {
        const struct mqtt_message *message = &session->job.messages[session->job.delivered];
        snprintf(detail, sizeof detail, ", while sending a %s of %zu bytes", message->subtopic,
                 message->size);
    } else if (session->short_connections >= 2) {
        snprintf(detail, sizeof detail,
                 "; this keeps happening if another daemon has the topic %s, on this machine or a "
                 "copy of it, so give each its own name or topic",
                 session->topic);
    }
    int length = (int)strlen(err->text);
    log_warning("output %s: %s the broker at %s: %.*s%s%s", session->name,
                was_up ? "lost" : "cannot reach", session->settings->address.text,
                length - (length > 0 && err->text[length - 1] == '.'), err->text, detail,
                session->is_finishing ? "" : "; trying again");
}

enum outcome { SESSION_OVER, LOST_WHILE_PROBING, LOST };

/* One connection, from the attempt to its end. */
static enum outcome connect_once(struct mqtt_session *session, struct error *reported)
{
    struct error err;
    session->answer = NO_ANSWER;
    session->library_error[0] = '\0';
    session->carried_bytes = 0;
    bool is_up = prepare(session, &err) && log_in(session, &err),
         is_over = session->worker.should_stop;
    int64_t since_ns = clock_now_ns();
    if (is_up) {
        log_info("output %s: connected to the broker at %s, under the topic %s", session->name,
                 session->settings->address.text, session->topic);
        reported->text[0] = '\0';
        session->connection = ++session->connection_count;
        wake_signal(&session->worker.done);
        is_over = serve(session, &err);
    }
    session->lasted_ns = clock_now_ns() - since_ns;
    enum outcome outcome = is_over ? SESSION_OVER : session->is_probing ? LOST_WHILE_PROBING : LOST;
    if (!is_up || session->lasted_ns > 2 * LONGEST_PAUSE_NS)
        session->short_connections = 0;
    else if (outcome == LOST)
        session->short_connections++;

    if (!is_over && strcmp(err.text, reported->text) != 0) {
        *reported = err;
        log_loss(session, is_up, &err);
    }
    if (outcome == LOST_WHILE_PROBING)
        session->job.has_ended_on_size = true;
    mosquitto_destroy(session->client);
    session->connection = 0;
    finish_job(session);
    return outcome;
}

static void pause_until(struct mqtt_session *session, int64_t until_ns)
{
    while (!session->worker.should_stop && !session->is_finishing && clock_now_ns() < until_ns) {
        wake_wait(&session->worker.work, -1, until_ns);
        finish_job(session);
    }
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
    while (!session->worker.should_stop) {
        bool is_last_attempt = session->is_finishing;
        enum outcome outcome = connect_once(session, &reported);
        if (outcome == SESSION_OVER || (outcome == LOST && is_last_attempt))
            return;
        if (outcome ==
            LOST_WHILE_PROBING) /* No pause: the broker is up, and a size is probed only twice. */
            continue;
        if (session->lasted_ns >= LONGEST_PAUSE_NS)
            pause_ns = FIRST_PAUSE_NS;
        /* Wait for 50 to 100% of the pause, so that many daemons do not reconnect at once. */
        pause_until(session, clock_now_ns() + pause_ns -
                                 (int64_t)(random_next(&seed) % (uint64_t)(pause_ns / 2)));
        pause_ns = MIN(pause_ns * 2, LONGEST_PAUSE_NS);
    }
}

static void on_interrupt(int number)
{
    (void)number;
}

struct mqtt_session *mqtt_session_create(const struct output_settings *settings,
                                         const char *daemon_name, struct error *err)
{
    static bool is_library_ready;
    if (!is_library_ready)
        mosquitto_lib_init();
    is_library_ready = true;
    sigaction(INTERRUPT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);

    struct mqtt_session *session = memory_new(1, sizeof *session, "an MQTT output", err);
    if (!session)
        return NULL;
    session->name = settings->name;
    session->settings = settings->own;
    mqtt_choose_topic(session->settings, daemon_name, session->topic);
    mqtt_choose_client_id(session->topic, session->client_id);
    if (async_worker_open_loop(&session->worker, "mqtt", THREAD_BACKGROUND, run_session, session,
                               err))
        return session;
    bool is_destroyed = mqtt_session_destroy(session);
    (void)is_destroyed; /* There is no thread. */
    return NULL;
}

bool mqtt_session_destroy(struct mqtt_session *session)
{
    if (!session)
        return true;
    int64_t deadline_ns = clock_now_ns() + STOP_NS;
    while (!async_worker_close_within(&session->worker, 10 * NS_PER_MS)) {
        if (clock_now_ns() >= deadline_ns)
            return false;
        if (session->interrupt_ns > 0)
            pthread_kill(session->worker.thread.id, INTERRUPT);
    }
    free(session);
    return true;
}

static void interrupt_after(struct mqtt_session *session, int64_t connecting_ns)
{
    int64_t due_ns = session->interrupt_ns, now_ns = clock_now_ns();
    if (due_ns > 0 && now_ns >= due_ns - CONNECT_NS + connecting_ns &&
        atomic_compare_exchange_strong(&session->interrupt_ns, &due_ns, now_ns + CONNECT_NS))
        pthread_kill(session->worker.thread.id, INTERRUPT);
}

void mqtt_session_finish(struct mqtt_session *session)
{
    session->is_finishing = true;
    wake_signal(&session->worker.work);
    interrupt_after(session, NS_PER_S); /* By then the kernel's own retries are far apart. */
}

void mqtt_session_tick(struct mqtt_session *session)
{
    interrupt_after(session, CONNECT_NS);
}

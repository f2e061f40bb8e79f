/* The sending half of a WebSocket (RFC 6455). A browser makes only six HTTP connections to a host
 * for all its tabs, and does not count WebSockets among them. So a stream can go out as one: its
 * bytes are the same, in binary messages that may end anywhere.
 *
 * Threads: the event loop's. */
#pragma once

#include <event2/buffer.h>
#include <event2/http.h>
#include <stdbool.h>

/* A browser cannot set a WebSocket's headers, and offers the subprotocol bearer.TOKEN instead,
 * with the token percent-encoded. This makes the request's Authorization header of it. */
void websocket_take_token(struct evhttp_request *request);

/* If the request asks for a WebSocket, sends the handshake's answer and returns true. The
 * connection closes at evhttp_send_reply_end. */
bool websocket_accept(struct evhttp_request *request);

/* Moves `chunk` to the socket's `output`, as one message. False if memory runs out. */
bool websocket_send(struct evbuffer *output, struct evbuffer *chunk);
void websocket_send_close(struct evbuffer *output);

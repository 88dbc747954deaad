/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/**
 * DOC: Mailboxes
 *
 * A mailbox carries requests one way, from many clients to one server, in slots of a fixed size
 * that are filled and read in place. Each client has a ring of its own. Its slots arrive in the
 * order in which they were allocated, and the server takes one from each client in turn.
 */
#ifndef HDC_MAILBOX_H
#define HDC_MAILBOX_H

#include <hdc/cq.h>
#include <hdc/stats.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HDC_MAILBOX_MAX_SLOT_SIZE 2032
#define HDC_MAILBOX_MAX_ALLOCS 64

typedef struct hdc_mailbox hdc_mailbox;
typedef struct hdc_mailer hdc_mailer;

/**
 * struct hdc_slot - a client's slot, to fill in place
 * @data: its start, aligned to 16 bytes, or to 64 if it has 512 or more. It may hold this client's
 *     earlier slots.
 * @size: the mailbox's slot size
 * @token: identifies the slot to the library
 */
struct hdc_slot {
    void *data;
    size_t size;
    uint64_t token;
};

/**
 * enum hdc_mail_kind - what a receive has found
 * @HDC_MAIL_SLOT: a slot, which must be freed, rolled back or deferred
 * @HDC_MAIL_JOINED: a new client
 * @HDC_MAIL_QUIT: the client has quit, and all its slots have been received
 * @HDC_MAIL_DIED: the same for a client that has died
 * @HDC_MAIL_FAULTY: the client broke the protocol and has been dropped
 */
enum hdc_mail_kind {
    HDC_MAIL_SLOT,
    HDC_MAIL_JOINED,
    HDC_MAIL_QUIT,
    HDC_MAIL_DIED,
    HDC_MAIL_FAULTY,
};

/**
 * struct hdc_mail - a slot, or news of a client
 * @data: the slot's read-only contents, aligned as a struct hdc_slot's; NULL for news
 * @size: the mailbox's slot size; 0 for news
 * @token: identifies the slot to the library
 * @client: the client's number: the lowest that was free when it joined. A number is free again
 *     once its client's departure has been received and all its slots are freed.
 * @aux: the auxiliary word that was posted
 * @function: the function id that was posted
 * @kind: an enum hdc_mail_kind
 */
struct hdc_mail {
    const void *data;
    size_t size;
    uint64_t token;
    uint32_t client;
    uint32_t aux;
    uint16_t function;
    uint16_t kind;
};

/**
 * hdc_mailbox_open() - take a name and become its server
 * @name: as for hdc_listen()
 * @slot_size: the bytes in a slot, up to HDC_MAILBOX_MAX_SLOT_SIZE. Up to 48 fit one cache line.
 * @clients: the mailbox ends once at least so many have joined and none is left; 0 for never
 * @options: NULL for the defaults. HDC_WAIT_SPIN polls hard; HDC_WAIT_SLEEP waits by doorbell.
 * @out: receives the mailbox
 *
 * Return: 0, or an error of hdc_listen().
 */
HDC_API int hdc_mailbox_open(const char *name, size_t slot_size, uint32_t clients,
                             const struct hdc_options *options, hdc_mailbox **out);

/**
 * hdc_mailbox_recv() - take the next slot or piece of news, and let new clients in
 * @mailbox: the mailbox
 * @timeout_ns: how long to wait
 * @out: receives it. A slot stays valid until it is freed, even if its client goes.
 *
 * Return: 0; -EPIPE once the mailbox has ended; -ESHUTDOWN; or -EMFILE, -ENOMEM or -EDQUOT if a
 * client could not be let in, after which the mailbox still works.
 */
HDC_API int hdc_mailbox_recv(hdc_mailbox *mailbox, int64_t timeout_ns, struct hdc_mail *out);

/**
 * hdc_mailbox_free() - give a slot back to its client, in any order
 * @mailbox: the mailbox
 * @mail: the slot. Its client can get about 250 KiB ahead of the oldest one that is not freed.
 *
 * Return: 0, or -ESTALE if this is no slot that the server holds.
 */
HDC_API int hdc_mailbox_free(hdc_mailbox *mailbox, const struct hdc_mail *mail);

/**
 * hdc_mailbox_rollback() - undo a receive, so that the slot is the next to come
 * @mailbox: the mailbox
 * @mail: the slot that was last received from its client
 *
 * Return: 0, -ESTALE as hdc_mailbox_free(), or -EINVAL if more has been received from that client.
 */
HDC_API int hdc_mailbox_rollback(hdc_mailbox *mailbox, const struct hdc_mail *mail);

/**
 * hdc_mailbox_defer() - undo a receive, end any pin, and give the other clients their turn first
 * @mailbox: the mailbox
 * @mail: the slot that was last received from its client
 *
 * Return: as hdc_mailbox_rollback().
 */
HDC_API int hdc_mailbox_defer(hdc_mailbox *mailbox, const struct hdc_mail *mail);

/**
 * hdc_mailbox_pin() - receive slots from one client alone, until unpinned or until it departs
 * @mailbox: the mailbox. Other clients can still join, and that is reported.
 * @client: the client's number
 *
 * Return: 0, or -ENOENT if there is no such client or its departure has been received.
 */
HDC_API int hdc_mailbox_pin(hdc_mailbox *mailbox, uint32_t client);

/**
 * hdc_mailbox_unpin() - go round all clients again
 * @mailbox: the mailbox
 *
 * Return: 0.
 */
HDC_API int hdc_mailbox_unpin(hdc_mailbox *mailbox);

/**
 * hdc_mailbox_get_client() - learn who a client is and what it has done
 * @mailbox: the mailbox
 * @client: the client's number
 * @info: receives the facts of its session, or NULL
 * @stats: receives the counters of its session, or NULL. A slot counts as received when freed.
 *
 * Return: as hdc_mailbox_pin().
 */
HDC_API int hdc_mailbox_get_client(hdc_mailbox *mailbox, uint32_t client,
                                   struct hdc_session_info *info, struct hdc_session_stats *stats);

/**
 * hdc_mailbox_fd() - get an armed descriptor for an event loop
 * @mailbox: the mailbox, which keeps the descriptor. Only poll it; never read or write it.
 *
 * It is readable once a receive has work, and until one returns EAGAIN, which arms it again. It
 * works level- or edge-triggered.
 *
 * Return: the descriptor.
 */
HDC_API int hdc_mailbox_fd(hdc_mailbox *mailbox);

/**
 * hdc_cq_add_mailbox() - have a completion queue report a mailbox's work and its end
 * @cq: the queue
 * @mailbox: the mailbox
 * @cookie: names it in completions
 *
 * On HDC_CQ_DATA, receive with a timeout of 0. That can still give EAGAIN, as when a new client has
 * not spoken yet. HDC_CQ_ENDED has the status -EPIPE or -ESHUTDOWN.
 *
 * Return: 0, -EBUSY if it is in a queue already, -ESHUTDOWN or -ENOMEM.
 */
HDC_API int hdc_cq_add_mailbox(hdc_cq *cq, hdc_mailbox *mailbox, uint64_t cookie);

/**
 * hdc_cq_remove_mailbox() - stop reporting on a mailbox
 * @cq: the queue
 * @mailbox: the mailbox
 *
 * Return: 0, or -ENOENT if it is not in this queue.
 */
HDC_API int hdc_cq_remove_mailbox(hdc_cq *cq, hdc_mailbox *mailbox);

/**
 * hdc_mailbox_shutdown() - end blocked and later receives with ESHUTDOWN
 * @mailbox: the mailbox, which must still be closed. Its clients see a close.
 */
HDC_API void hdc_mailbox_shutdown(hdc_mailbox *mailbox);

/**
 * hdc_mailbox_close() - drop all clients and free the mailbox, with the slots that it holds
 * @mailbox: the mailbox, or NULL
 */
HDC_API void hdc_mailbox_close(hdc_mailbox *mailbox);

/**
 * hdc_mailer_connect() - become a client of a mailbox
 * @name: as given to hdc_mailbox_open()
 * @options: NULL for the defaults
 * @timeout_ns: how long to wait for the server, which lets clients in while it receives
 * @out: receives the client's handle
 *
 * Return: 0, -EPROTO if the name is not a mailbox's, or an error of hdc_connect().
 */
HDC_API int hdc_mailer_connect(const char *name, const struct hdc_options *options,
                               int64_t timeout_ns, hdc_mailer **out);

/**
 * hdc_mailer_alloc() - take the next slot
 * @mailer: the client
 * @timeout_ns: how long to wait for the server to free one
 * @out: receives the slot. Until it is posted or cancelled it holds up the later ones, for as long
 *     as the process lives.
 *
 * Return: as hdc_send(), or -ENOBUFS if the slot of HDC_MAILBOX_MAX_ALLOCS calls ago is still held.
 * While there is room, it may be the post that reports a server that has gone.
 */
HDC_API int hdc_mailer_alloc(hdc_mailer *mailer, int64_t timeout_ns, struct hdc_slot *out);

/**
 * hdc_mailer_post() - publish a slot, without waiting
 * @mailer: the client
 * @slot: the slot, which the caller no longer holds afterwards, even if the server has gone
 * @function: tells the server what to do
 * @aux: a word for the application
 *
 * Return: 0, -ESTALE if the client does not hold this slot, or an error of hdc_session_alive().
 */
HDC_API int hdc_mailer_post(hdc_mailer *mailer, const struct hdc_slot *slot, uint16_t function,
                            uint32_t aux);

/**
 * hdc_mailer_cancel() - give up a slot, which the server never sees
 * @mailer: the client
 * @slot: the slot
 *
 * Return: 0, or -ESTALE if the client does not hold this slot.
 */
HDC_API int hdc_mailer_cancel(hdc_mailer *mailer, const struct hdc_slot *slot);

/**
 * hdc_mailer_fd() - get a descriptor that tells an event loop of free slots
 * @mailer: the client, which keeps the descriptor. Only poll it; never read or write it.
 *
 * It is readable until an alloc returns EAGAIN, and again once that would not wait.
 *
 * Return: as hdc_session_fd().
 */
HDC_API int hdc_mailer_fd(hdc_mailer *mailer);

/**
 * hdc_mailer_shutdown() - quit while other threads may be using the client
 * @mailer: the client, which must still be closed. Its calls fail with ESHUTDOWN.
 */
HDC_API void hdc_mailer_shutdown(hdc_mailer *mailer);

/**
 * hdc_mailer_close() - quit, cancel the slots that are still held, and free the client
 * @mailer: the client, or NULL
 *
 * It does not wait: the server still gets every slot that was posted, then HDC_MAIL_QUIT.
 */
HDC_API void hdc_mailer_close(hdc_mailer *mailer);

#ifdef __cplusplus
}
#endif

#endif

/* What the MySQL store's own suites share. */
#ifndef USE_H
#define USE_H

#include "../fixture.h"

#include "spill/store.h"
#include "spill/stores/mysql/client.h"

/* ---- The server: use.c ---- */

extern int server_port;
extern pid_t server_pid; /* of the test's own */
extern char database[64];

/* For the next start of the test's own server, with NULL after them. */
extern const char *server_options[4];

/* Points `store` at the test's database. `login` and `rest` go before and after it. */
void set_store(const char *login, const char *host, const char *rest);

/* Makes a user named like the database, who has those rights on it, and has `store` log in so. */
void use_user(const char *rights);
#define PASSWORD "s3cr3t"

/* A connection of root's to the test's database, as an application would have. */
MYSQL *session_open(void);

/* Runs statements, and returns the last column of the last one's first row, or the rows that it
 * changed. With `session` NULL they have a connection of their own. */
__attribute__((format(printf, 2, 3))) int64_t session_do(MYSQL *session, const char *format, ...);
#define sql(...) session_do(NULL, __VA_ARGS__)

/* Whether the server is not MySQL itself. */
bool is_mariadb(void);

/* One of SHOW GLOBAL STATUS. */
int64_t server_status(const char *name);

/* Stores that many jobs, whose payload is empty, with an application's INSERT. */
void insert_many(const char *handler, int count, int64_t delay_ms);

/* ---- Calling the store without a spill: direct.c ---- */

struct store *store_opened(unsigned flags);

/* Has made its first claim, and has the one handler. */
struct store *consumer_of(const char *handler);

/* A job for note(). The caller frees it. */
struct record *numbered_record(int number, enum fate fate);

/* Returns what `append` does. */
int append_number(struct store *to, int number);

/* Claims up to `max`, and adds them to `records`. */
struct claim claim_into(struct store *from, unsigned max, struct list *records);

/* Claims up to `max`, forgets them, and returns how many they were. */
int claim_count(struct store *from, unsigned max);

/* Settles them all with one fate, and frees them if that works. Returns what `settle` does. */
int settle_all(struct store *in, struct list *records, enum fate fate);

int count_records(const struct list *records);

/* ---- A network that fails: relay.c ---- */

/* Has `store` reach the server through a relay. */
void use_relay(void);

enum mishap {
	LOSE_REPLY,    /* the server runs the request */
	DELAY_REQUEST, /* it does so only at relay_deliver() */
};

/* Cuts the connection at the next request that has those bytes in it. */
void relay_cut_at(const char *bytes, enum mishap mishap);

/* Returns once the server has run the request that was delayed. */
void relay_deliver(void);

#endif

/* The forms of a Redis URL. */
#include "harness.h"

#include "spill/stores/redis/address.h"

static const struct {
	const char *text, *user, *password, *host, *port, *database, *stream;
} good[] = {
	{"//db", "", "", "db", "6379", "", "ringpool"},
	{"//127.0.0.1:7000/", "", "", "127.0.0.1", "7000", "", "ringpool"},
	{"//[::1]:7000/mail", "", "", "::1", "7000", "", "mail"},
	{"//[fe80::1%25lo]", "", "", "fe80::1%lo", "6379", "", "ringpool"},
	{"//db/3", "", "", "db", "6379", "3", "ringpool"},
	{"//db/3/app%3Amail", "", "", "db", "6379", "3", "app:mail"},
	{"//db/2fa", "", "", "db", "6379", "", "2fa"},
	{"//secret@db", "", "secret", "db", "6379", "", "ringpool"},
	{"//:secret@db", "", "secret", "db", "6379", "", "ringpool"},
	{"//a%3ab:%40%2F%25@db", "a:b", "@/%", "db", "6379", "", "ringpool"},
	{"//ann:s@e/c:t@db:1/mail", "ann", "s@e/c:t", "db", "1", "", "mail"},
	{"//db?db=2", "", "", "db", "6379", "2", "ringpool"},
	{"//s?t@db:1/mail?db=12", "", "s?t", "db", "1", "12", "mail"},
};

TEST_EACH(a_url_is_split_and_decoded, i, LENGTH(good))
{
	struct redis_url url;

	ck_assert_pstr_eq(redis_url_parse(&url, good[i].text), NULL);
	ck_assert_str_eq(url.server.user, good[i].user);
	ck_assert_str_eq(url.server.password, good[i].password);
	ck_assert_str_eq(url.server.host, good[i].host);
	ck_assert_str_eq(url.server.port, good[i].port);
	ck_assert_str_eq(url.database, good[i].database);
	ck_assert_str_eq(url.stream, good[i].stream);
}

static const struct {
	const char *text, *cause;
} bad[] = {
	{"secret@db", "redis://"},
	{"//", "host"},
	{"//ann:secret@", "host"},
	{"//ann:secret", "port"},
	{"//ann:secret%@db", "password"},
	{"//ann:secret%00@db", "password"},
	{"//%zz:secret@db", "user"},
	{"//secret@db:0", "port"},
	{"//secret@db:65536", "port"},
	{"//secret@fe80::1", "brackets"},
	{"//secret@[::1", "]"},
	{"//db/12345678901", "database"},
	{"//db/mail?password=secret", "option"},
	{"//db?db=1&secret", "option"},
	{"//db?db=secret", "number"},
	{"//db?db=", "number"},
	{"//db/1?db=2", "twice"},
	{"//db/a/secret", "stream"},
};

TEST_EACH(a_malformed_url_is_explained_without_its_password, i, LENGTH(bad))
{
	struct redis_url url;
	const char *problem = redis_url_parse(&url, bad[i].text);

	ck_assert_ptr_nonnull(problem);
	require_text(problem, bad[i].cause);
	ck_assert_ptr_null(strstr(problem, "secret"));
}

#include "unit.h"

#include "format/dns.h"

#define HEADER "\x12\x34\1\0\0\1\0\0\0\0\0\0"
#define QUESTION "\3WwW\7example\0\0\1\0\1"

TEST(a_reply_repeats_the_question_as_sent) {
    AUTO_BUFFER Buffer out = {0};
    DnsQuery query;
    Address address = address_from_ipv4(0xc0000201);
    assert_true(dns_parse_query(
        LITERAL("\x12\x34\1\0\0\1\0\0\0\0\0\1" QUESTION "\0\0\x29\4\0\0\0\0\0\0\0"), &query));
    assert_string_equal(query.name, "www.example");
    assert_int_equal(query.type, DNS_TYPE_A);
    dns_write_reply(&query, DNS_OK, &address, &out);
    assert_true(bytes_equal(buffer_bytes(&out), LITERAL("\x12\x34\x85\x80\0\1\0\1\0\0\0\0" QUESTION
                                                        "\xc0\x0c\0\1\0\1\0\0\0\1\0\4\xc0\0\2\1")));
    buffer_drop(&out, out.size);
    dns_write_reply(&query, DNS_NO_SUCH_NAME, NULL, &out);
    assert_true(
        bytes_equal(buffer_bytes(&out), LITERAL("\x12\x34\x85\x83\0\1\0\0\0\0\0\0" QUESTION)));
}

TEST(odd_questions_have_no_name) {
    Bytes packets[] = {LITERAL(HEADER "\3x.y\0\0\1\0\1"), LITERAL(HEADER "\3x\0y\0\0\1\0\1"),
                       LITERAL(HEADER "\0\0\1\0\1"), LITERAL(HEADER "\1x\0\0\1\0\3")};
    for (size_t i = 0; i < COUNT(packets); i++) {
        DnsQuery query;
        assert_true(dns_parse_query(packets[i], &query));
        assert_null(query.name);
    }
}

TEST(other_packets_are_refused) {
    DnsQuery query;
    Bytes whole = LITERAL(HEADER QUESTION);
    for (size_t size = 0; size <= whole.size; size++)
        assert_int_equal(dns_parse_query(bytes_at(whole.data, size), &query), size == whole.size);
    assert_false(dns_parse_query(LITERAL("\0\0\x80\0\0\1\0\0\0\0\0\0" QUESTION), &query));
    assert_false(dns_parse_query(LITERAL("\0\0\x28\0\0\1\0\0\0\0\0\0" QUESTION), &query));
    assert_false(dns_parse_query(LITERAL("\0\0\0\0\0\2\0\0\0\0\0\0" QUESTION QUESTION), &query));
    assert_false(dns_parse_query(LITERAL(HEADER "\xc0\x0c\0\1\0\1"), &query));
}

RUN(CASE(a_reply_repeats_the_question_as_sent), CASE(odd_questions_have_no_name),
    CASE(other_packets_are_refused))

#include "unit.h"

#include "format/host.h"

TEST(addresses_have_their_class) {
    const char *members[] = {
        [ADDRESS_PUBLIC] = "192.0.2.1 198.51.100.1 203.0.113.1 2001:db8::1 3fff::1 9.255.255.255 "
                           "11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 "
                           "198.20.0.0 223.255.255.255 64:ff9b::192.0.2.1 2002:c000:201::1",
        [ADDRESS_LOOPBACK] =
            "127.0.0.1 127.255.255.255 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::",
        [ADDRESS_PRIVATE] =
            "10.0.0.0 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.0 100.127.255.255 fc00::1 "
            "fdff::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1",
        [ADDRESS_LINK_LOCAL] =
            "169.254.169.254 fe80::1 febf::1 100.100.100.200 168.63.129.16 192.0.0.192 "
            "fd00:ec2::254 fd20:ce::254 64:ff9b::a9fe:a9fe 64:ff9b:1::a9fe:a9fe 2002:a9fe:a9fe::",
        [ADDRESS_SPECIAL] = "0.0.0.0 0.1.2.3 224.0.0.1 240.0.0.1 255.255.255.255 198.18.0.1 "
                            "198.19.255.255 192.0.0.8 :: ::127.0.0.1 ::ffff:0:a00:1 ff02::1 100::1 "
                            "2001::1 2001:2::1 64:ff9b:1::c000:201 5f00::1",
    };
    for (size_t class = 0; class < COUNT(members); class ++) {
        Texts texts = text_split(members[class], ' ');
        Address address;
        EACH (text, texts)
            assert_for(*text, address_parse(*text, &address) && address_class(address) == class);
    }
}

TEST(socket_addresses_come_back_as_they_went) {
    Texts texts = TEXTS("192.0.2.1", "2001:db8::1");
    EACH (text, texts) {
        Address address, back;
        uint16_t port;
        struct sockaddr_storage storage;
        assert_true(address_parse(*text, &address));
        size_t size = address_to_socket(address, 443, &storage);
        assert_true(address_from_socket(bytes_at(&storage, size), &back, &port));
        assert_string_equal(authority_text(address_text(back), port), authority_text(*text, 443));
        assert_false(address_from_socket(bytes_at(&storage, size - 5), &back, &port));
        storage.ss_family = AF_UNIX;
        assert_false(address_from_socket(bytes_at(&storage, size), &back, &port));
    }
}

TEST(authorities_have_one_spelling) {
    const char *rows[][2] = {
        {"Example.COM.", "example.com"},  {"_a.b-c.example:0443", "_a.b-c.example:443"},
        {"1.example", "1.example"},       {"[2001:DB8:0::1]:80", "[2001:db8::1]:80"},
        {"2001:db8::1", "[2001:db8::1]"}, {"[::ffff:c000:201]", "192.0.2.1"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        const char *host;
        uint16_t port;
        assert_for(rows[i][0], authority_parse(bytes_of(rows[i][0]), &host, &port));
        assert_string_equal(authority_text(host, port), rows[i][1]);
    }
}

TEST(odd_authorities_are_refused) {
    const char *host;
    uint16_t port;
    Texts bad =
        TEXTS("", ".", "a..", ".a", "a..b", "a b", "a/b", "a@b", "*.a", "箱.example", "0x7f.1",
              "2130706433", "127.1", "0177.0.0.1", "1.2.3.0X4", "1.2.3.256", "a.1", "[1.2.3.4]",
              "[::1", "[::1]x", "fe80::1%lo", "a:", "a:0", "a:65536", "a:+1", ":80", "a:1:2",
              repeated("a", 64), text_format("%saa", repeated("a.", 126)));
    EACH (text, bad)
        assert_for(*text, !authority_parse(bytes_of(*text), &host, &port));
    assert_null(host_parse(LITERAL("a.example\0.b")));
    assert_null(host_parse(LITERAL("::1\0")));
    assert_false(authority_parse(LITERAL("a:80\0"), &host, &port));
    assert_non_null(host_parse(bytes_of(text_format("%sa.", repeated("a.", 126)))));
}

TEST(urls) {
    Url url;
    assert_true(url_parse("HTTPS://me:p%40s@s%@Example.com?q=%2f#top", &url));
    assert_string_equal(
        text_format("%s %s %s %u %s", url.scheme, url.user, url.host, url.port, url.target),
        "https me:p@s@s% example.com 443 /?q=%2f");
    assert_true(url_parse("other://[::1]/@a", &url));
    assert_true(!url.user && url.port == 0 && text_is(url.target, "/@a"));
    Texts bad = TEXTS("me:secret@a", "http://me:secret@", "http://me:secret/x@a",
                      "http://secret%0a@a", "http://secret\\@a", "http://a/secret b", "://secret");
    EACH (text, bad)
        assert_for(*text, !url_parse(*text, &url) && !strstr(error_text(), "secret"));
}

RUN(CASE(addresses_have_their_class), CASE(socket_addresses_come_back_as_they_went),
    CASE(authorities_have_one_spelling), CASE(odd_authorities_are_refused), CASE(urls))

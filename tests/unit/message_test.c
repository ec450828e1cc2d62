#include "unit.h"

#include <errno.h>

#include "base/message.h"

TEST(small_and_large_messages_arrive_with_their_descriptors) {
    Texts texts = TEXTS("small", repeated("large", 100000));
    EACH (text, texts) {
        int ends[2];
        AUTO_MESSAGE Message message = {0};
        AUTO_CLOSE int sent = memory_file(bytes_of("content"));
        assert_true(channel_make(ends));
        assert_false(message_waiting(ends[1], 0));
        assert_true(message_send_fds(ends[0], 7, TEXTS(*text, "", "42"), &sent, 1));
        close_fd(&ends[0]);
        assert_true(message_receive(ends[1], &message));
        assert_int_equal(message.type, 7);
        assert_int_equal(message.fields.count, 3);
        assert_string_equal(message_text(&message, 0), *text);
        assert_int_equal(message_number(&message, 2), 42);
        assert_string_equal(message_text(&message, 3), "");
        assert_int_equal(message_take_fd(&message, 1), -1);
        assert_string_equal(file_text(AT_FDCWD, fd_path(message.fds[0])), "content");
        assert_false(message_receive(ends[1], &message));
        assert_int_equal(errno, EPIPE);
        close_fd(&ends[1]);
    }
}

TEST(malformed_messages_are_refused) {
    Message message = {0};
    assert_true(message_decode(LITERAL("\1a\0"), &message));
    assert_false(message_decode(LITERAL("\1a"), &message));
    assert_false(message_decode(LITERAL("\0a\0"), &message));
    assert_false(message_decode(LITERAL(""), &message));
}

RUN(CASE(small_and_large_messages_arrive_with_their_descriptors),
    CASE(malformed_messages_are_refused))

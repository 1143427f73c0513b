// TCP carries no credentials, but sock_diag(7) finds a socket by its addresses, and has its owner.
#include "cli/view/peer.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include "cli/cli.h"

enum { LOOPBACK_INDEX = 1 }; // Without it, a socket that is bound to the device is not found.

static bool find_owner(const struct sockaddr_in *from, const struct sockaddr_in *to, uid_t *out)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        { sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0 },
        { .sdiag_family = AF_INET,
          .sdiag_protocol = IPPROTO_TCP,
          .id = { .idiag_sport = from->sin_port,
                  .idiag_dport = to->sin_port,
                  .idiag_src = { from->sin_addr.s_addr },
                  .idiag_dst = { to->sin_addr.s_addr },
                  .idiag_if = LOOPBACK_INDEX,
                  .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } },
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer;
    SCOPED_FD int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0 || send(fd, &request, sizeof(request), 0) < 0 ||
        recv(fd, &answer, sizeof(answer), MSG_DONTWAIT) != sizeof(answer) ||
        answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return false;
    *out = answer.body.idiag_uid;
    return true;
}

bool peer_is_own(const struct sockaddr_in *client, const struct sockaddr_in *server)
{
    uid_t owner;
    if (!find_owner(client, server, &owner))
        return !find_owner(server, client, &owner);
    return !owner || cli_is_own_user(owner);
}

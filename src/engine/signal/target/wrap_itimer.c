// Tells the tickers of the program's own repeating timers of CPU time.
#include <sys/time.h>

#include "engine/signal/target/ticker.h"
#include "engine/signal/target/wrap.h"

DEFINE_REAL(setitimer)

WRAPPER int setitimer(__itimer_which_t which, const struct itimerval *new, struct itimerval *old)
{
    // The kernel reads the value first, because it answers a bad pointer with an error.
    int result = real_setitimer()(which, new, old);
    if (result || which == ITIMER_REAL)
        return result;
    const struct itimerval *set = new;
    ticker_note_itimer(which, set && timerisset(&set->it_value) && timerisset(&set->it_interval));
    return 0;
}

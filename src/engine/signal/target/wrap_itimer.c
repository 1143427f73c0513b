// Tells the tickers of the program's own repeating timers of CPU time.
#include <sys/time.h>

#include "engine/signal/target/ticker.h"
#include "engine/signal/target/wrap.h"

DEFINE_REAL(setitimer)

WRAPPER int setitimer(__itimer_which_t which, const struct itimerval *new, struct itimerval *old)
{
    // The kernel reads the value first, because it answers a bad pointer with an error.
    int result = real_setitimer()(which, new, old);
    if (!result && which != ITIMER_REAL)
        ticker_note_itimer(which,
                           new &&timerisset(&new->it_value) && timerisset(&new->it_interval));
    return result;
}

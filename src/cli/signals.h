/* Ending the command by a signal, with no file of the C compiler's left behind. */
#ifndef PLAIT_CLI_SIGNALS_H
#define PLAIT_CLI_SIGNALS_H

/* From now on an interrupt, a hangup or a request to terminate first cancels any compile. The
 * process then dies of that signal, as its parent expects. */
void clean_up_on_signals(void);

/* Never returns if such a signal has come, so that its cancellation is not reported as a failure.
 */
void yield_to_signal(void);

#endif

// What happens to a Monitor that is alive at exit().
//
// exit() unwinds no stack, and destroys statics in the reverse order of their making. So there are two
// steps. As early as can be, users' handlers are silenced: what they captured may be about to die. As
// late as can be, the run is ended, so that what static destructors emit is still delivered.
#pragma once

namespace ringtap::monitor {

void watch_exit(bool uses_network);

// Call it on attaching a user's handler: all that exists by now is to outlive the handler's last call.
void silence_early_at_exit();

}  // namespace ringtap::monitor

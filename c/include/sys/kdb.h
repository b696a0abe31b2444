/* There is no kernel debugger: `nicbench run --debug` attaches gdb. */
#pragma once

#define kdb_active 0

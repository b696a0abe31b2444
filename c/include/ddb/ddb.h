/* There is no DDB, and opt_ddb.h says so. */
#pragma once

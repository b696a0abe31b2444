/* netmap is off. Some drivers include this all the same. */
#pragma once

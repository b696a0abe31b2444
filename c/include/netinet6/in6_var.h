/* Drivers include this out of habit, and use nothing from it. */
#pragma once

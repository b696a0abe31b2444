/* Drivers include this for the sake of <netinet/ip.h>, which needs nothing from it here. */
#pragma once

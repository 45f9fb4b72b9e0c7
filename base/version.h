#pragma once

#define HPU_VERSION "1.2.0"

#pragma once

#define HPU_VERSION "1.1.0"

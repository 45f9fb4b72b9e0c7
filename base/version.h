#pragma once

#define HPU_VERSION "1.0.0"

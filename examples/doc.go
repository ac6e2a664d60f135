// Package examples holds no code. Its directories are:
//
//	bundles, next                  example packages, and a later version of one
//	operator                       the program that those packages run
//	demo                           what make demo runs
//	build, serve, watch, resolve   short programs that embed Chandler
package examples

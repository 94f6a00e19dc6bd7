"""The three kinds of track: releases, installed compilers and git repositories."""

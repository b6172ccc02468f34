"""What the importers of chats share: messages, their events, and logs of either."""

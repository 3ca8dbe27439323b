"""What a chat template does with roles, tools and thinking. Nothing here needs torch.

`messages` puts a caller's chat into one form. `abilities` finds out what a template can show,
`adapting` fits the chat to that, and `template` renders it and opens or closes the thinking.
"""

from grammarx.chat.template import ChatTemplate, RenderedChat, Thinking
from grammarx.constraints.tools.replies import assistant_message, reply_reader

__all__ = ["ChatTemplate", "RenderedChat", "Thinking", "assistant_message", "reply_reader"]
